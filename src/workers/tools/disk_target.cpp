#include "workers/tools/disk_target.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cerrno>
#include <cstdlib>
#include <system_error>

#include "base/search_path.hpp"
#include "base/text.hpp"
#include "machine/sysroot.hpp"
#include "protocol/return_code.hpp"
#include "workers/tools/tool.hpp"

namespace gpuvet::tools {
namespace {

[[noreturn]] void fail_with_errno(int code, const std::string& action) {
  throw sdk::JobError(code, fmt::format("{}: {}", action, std::generic_category().message(errno)));
}

std::string in_gib(std::int64_t bytes) { return format_figure(static_cast<double>(bytes) / gib) + " GiB"; }

Descriptor nameless_file(const fs::path& folder) {
  // O_TMPFILE would do, but NFS and several parallel file systems lack it.
  std::string name = (folder / ".gpuvet-scratch-XXXXXX").string();
  Descriptor file(::mkostemp(name.data(), O_CLOEXEC));
  if (!file.is_open() || ::unlink(name.c_str()) != 0) {
    fail_with_errno(return_code::invalid_argument, "cannot make a scratch file in " + printable(folder.string()));
  }
  return file;
}

/// Some file systems take the flag and refuse only the I/O, and some go through the cache without a word.
bool takes_direct_io(const Descriptor& file) {
  // STATX_DIOALIGN and the word of stx_dio_offset_align. They came with Linux 6.1, and a release has older headers.
  constexpr unsigned dio_align = 0x2000;
  constexpr std::size_t offset_align_word = 0x9c / sizeof(unsigned);
  struct statx status{};
  if (::statx(file.get(), "", AT_EMPTY_PATH, dio_align, &status) == 0 && (status.stx_mask & dio_align) != 0) {
    return std::bit_cast<std::array<unsigned, sizeof status / sizeof(unsigned)>>(status)[offset_align_word] != 0;
  }
  alignas(4096) static const std::array<char, 4096> block{};
  const Descriptor direct(::open(fmt::format("/proc/self/fd/{}", file.get()).c_str(), O_WRONLY | O_DIRECT | O_CLOEXEC));
  return (direct.is_open() && ::pwrite(direct.get(), block.data(), block.size(), 0) >= 0) || errno != EINVAL;
}

bool has_line_with(const char* table, std::size_t column, const std::string& word) {
  for (const std::string& line : split(machine::read_value(machine::system_path(table)), '\n')) {
    const std::vector<std::string> words = words_of(line);
    if (words.size() > column && words[column] == word) return true;
  }
  return false;
}

/// Of the device in that folder of sysfs, as a predicate; empty if none is seen.
std::string use_of(const fs::path& folder) {
  if (has_line_with("/proc/self/mountinfo", 2, machine::read_value(folder / "dev"))) return "is mounted";
  if (has_line_with("/proc/swaps", 0, "/dev/" + folder.filename().string())) return "is swap space";
  const std::vector<std::string> holders = machine::names_in(folder / "holders");
  return holders.empty() ? "" : "is held by " + join(holders, " and ");
}

/// As a clause; empty if the kernel's tables show no reason to keep off it.
std::string use_by_kernel(dev_t device) {
  std::error_code unknown;
  const fs::path folder =
      fs::canonical(machine::system_path(fmt::format("/sys/dev/block/{}:{}", major(device), minor(device))), unknown);
  if (unknown) return {};
  if (const std::string use = use_of(folder); !use.empty()) return "it " + use;
  std::string partitioned;
  for (const std::string& name : machine::names_in(folder)) {
    if (!machine::is_present(folder / name / "partition")) continue;
    if (const std::string use = use_of(folder / name); !use.empty())
      return fmt::format("its partition {} {}", name, use);
    partitioned = "it has partitions";
  }
  return partitioned;
}

/// As a clause; empty only if blkid has read the device and found it blank.
std::string content_of(sdk::Job& job, const Descriptor& device) {
  constexpr int found_nothing = 2;
  const Outcome probe = run_tool(job, {.arguments = {find_on_path("blkid").value_or("/sbin/blkid"), "--probe",
                                                     "--no-part-details", "--output", "export", disk_target_path},
                                       .timeout = Seconds(60),
                                       .input = device.get()});
  if (probe.exit_status == found_nothing && probe.output.empty() && probe.errors.empty()) return {};
  for (const std::string& line : split(probe.output, '\n')) {
    if (line.starts_with("TYPE=")) return "it holds " + printable(line.substr(line.find('=') + 1));
    if (line.starts_with("PTTYPE=")) return "it holds a partition table";
  }
  return "blkid cannot tell that it is blank" + (probe.failure.empty() ? "" : " (" + probe.failure + ")");
}

void refuse_for(const std::string& reason) {
  if (reason.empty()) return;
  throw sdk::JobError(return_code::invalid_argument,
                      fmt::format("refusing to write to it, as {}; give a `directory` on it instead, or free it and "
                                  "erase it with wipefs",
                                  reason));
}

}  // namespace

DiskTarget scratch_file(sdk::Job& job, const fs::path& folder, std::int64_t bytes, bool may_shrink) {
  const std::string place = printable(folder.string());
  DiskTarget target{.file = nameless_file(folder), .label = "scratch"};
  struct statfs system{};
  if (::fstatfs(target.file.get(), &system) != 0) fail_with_errno(return_code::exception, "cannot examine " + place);
  const std::int64_t free_bytes = static_cast<std::int64_t>(system.f_bavail) * system.f_frsize;
  const std::int64_t room = may_shrink ? free_bytes / 2 : free_bytes / 10 * 9;
  target.bytes = std::min(bytes, room) / disk_size_step * disk_size_step;
  if (target.bytes == 0 || (bytes > room && !may_shrink)) {
    throw sdk::JobError(return_code::invalid_argument,
                        fmt::format("{} has {} free, too little for a file of {}; give a smaller size or another "
                                    "`directory`",
                                    place, in_gib(free_bytes), in_gib(bytes)));
  }
  if (bytes > room) {
    job.note(fmt::format("a file has {} and not {}, since {} has only {} free", in_gib(target.bytes), in_gib(bytes),
                         place, in_gib(free_bytes)));
  }
  const bool is_memory = system.f_type == TMPFS_MAGIC || system.f_type == RAMFS_MAGIC;
  target.is_direct = !is_memory && takes_direct_io(target.file);
  if (!target.is_direct) {
    target.label += "_buffered";
    job.note(place + (is_memory ? " is in memory, so the figures are not those of a disk"
                                : " has no direct I/O, so the figures are in part those of the page cache"));
  }
  // posix_fallocate would write every block where the file system cannot reserve them.
  if (::fallocate(target.file.get(), 0, 0, target.bytes) != 0 &&
      (errno != EOPNOTSUPP || ::ftruncate(target.file.get(), target.bytes) != 0)) {
    fail_with_errno(return_code::invalid_argument, fmt::format("cannot take {} in {}", in_gib(target.bytes), place));
  }
  return target;
}

DiskTarget block_device(sdk::Job& job, const fs::path& path, bool to_write) {
  struct stat status{};
  if (::stat(path.c_str(), &status) != 0) fail_with_errno(return_code::device_not_found, "cannot find it");
  if (!S_ISBLK(status.st_mode)) {
    throw sdk::JobError(return_code::invalid_argument,
                        "it is not a block device; to test a file system, give a folder on it as `directory`");
  }
  if (to_write) refuse_for(use_by_kernel(status.st_rdev));
  // The kernel's own claim also knows the mounts of other namespaces, and ZFS and btrfs with several devices.
  DiskTarget target{.file = Descriptor(::open(path.c_str(), O_RDONLY | O_CLOEXEC | (to_write ? O_EXCL : 0))),
                    .label = path.filename().string()};
  if (!target.file.is_open()) {
    if (errno == EBUSY) refuse_for("the kernel says that it is in use");
    fail_with_errno(return_code::device_not_found, "cannot open it");
  }
  target.bytes = ::lseek(target.file.get(), 0, SEEK_END) / disk_size_step * disk_size_step;
  if (target.bytes <= 0) throw sdk::JobError(return_code::device_not_found, "it has less than 4 MiB");
  if (to_write) refuse_for(content_of(job, target.file));
  return target;
}

}  // namespace gpuvet::tools
