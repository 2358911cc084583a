#include "monitor/sample_file.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <climits>
#include <system_error>
#include <utility>

#include "base/error.hpp"
#include "monitor/rows.hpp"
#include "results/append_whole.hpp"

namespace gpuvet::monitor {
namespace {

/// Without persistence mode, the driver takes a second or two to wake each GPU.
constexpr Seconds longest_hold{30};
/// Some minutes of eight GPUs at 10 Hz.
constexpr std::size_t max_unwritten_bytes = 32 * mib;

Descriptor open_for_rows(const fs::path& path) {
  std::error_code error;
  if (path.has_parent_path()) fs::create_directories(path.parent_path(), error);  // Opening gives the reason.
  Descriptor file(::open(path.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666));
  if (!file.is_open()) {
    throw InputError(fmt::format("cannot write {}: {}", path.string(), std::generic_category().message(errno)));
  }
  return file;
}

}  // namespace

SampleFile::SampleFile(const std::optional<fs::path>& path, RowFormat format)
    : name_(path ? path->string() : "to standard output"),
      format_(format),
      file_(path ? open_for_rows(*path) : Descriptor(::fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0))) {
  struct stat facts{};
  if (::fstat(file_.get(), &facts) != 0) throw_errno("cannot write " + name_);
  is_on_disk_ = S_ISREG(facts.st_mode);
  if (!path || !is_on_disk_) return;
  // Other errors of the lock mean a file system without locks.
  if (facts.st_size > 0 || (::flock(file_.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK)) {
    throw InputError(name_ + " is already there; move it away, or choose another place");
  }
}

void SampleFile::add(const Sample& sample) {
  if (format_ == RowFormat::jsonl) {
    unwritten_ += jsonl_row(sample);
  } else if (gpus_) {
    unwritten_ += csv_row(sample, *gpus_);
  } else {
    held_.push_back(sample);
    if (sample.gpus_known || sample.moment - held_.front().moment > longest_hold) release();
  }
  flush();
}

void SampleFile::release() {
  if (format_ != RowFormat::csv || gpus_) return;
  gpus_ = held_.empty() ? 0 : held_.back().gpus.size();
  unwritten_ += csv_header(*gpus_);
  for (const Sample& sample : std::exchange(held_, {})) unwritten_ += csv_row(sample, *gpus_);
  flush();
}

void SampleFile::flush() {
  if (unwritten_.empty()) return;
  is_on_disk_ ? write_to_disk() : write_to_stream();
}

void SampleFile::write_to_disk() { results::append_whole(file_.get(), std::exchange(unwritten_, {}), name_); }

// The descriptor may be shared with other programs, so it cannot be made non-blocking. A pipe that has any room takes
// PIPE_BUF bytes at once.
void SampleFile::write_to_stream() {
  std::size_t done = 0;
  for (pollfd room = watched(); done < unwritten_.size() && ::poll(&room, 1, 0) > 0;) {
    std::string_view part = std::string_view(unwritten_).substr(done, PIPE_BUF);
    if (const std::size_t end = part.rfind('\n'); end != std::string_view::npos) part = part.substr(0, end + 1);
    write_all(file_.get(), part, name_);
    done += part.size();
  }
  unwritten_.erase(0, done);
  if (unwritten_.size() > max_unwritten_bytes) {
    throw std::system_error(ENOBUFS, std::generic_category(), "cannot write " + name_ + ", which nothing reads");
  }
}

}  // namespace gpuvet::monitor
