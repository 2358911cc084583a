#include <fmt/format.h>
#include <sys/statvfs.h>

#include <algorithm>
#include <cerrno>
#include <charconv>
#include <set>
#include <system_error>

#include "base/text.hpp"
#include "base/units.hpp"
#include "info/parts.hpp"
#include "info/secrets.hpp"
#include "machine/sysroot.hpp"

namespace gpuvet::info {
namespace {

using machine::read_integer;
using machine::read_value;
using machine::system_path;

/// sysfs counts in these, whatever the disk's own size is.
constexpr std::int64_t sector_bytes = 512;

struct Mount {
  std::string source;
  std::string point;
  std::string type;
  std::string options;

  bool is_one_of(std::initializer_list<std::string_view> types) const { return std::ranges::count(types, type) > 0; }
  /// df leaves these out.
  bool is_pseudo() const {
    return is_one_of({"autofs",   "binfmt_misc", "bpf",        "cgroup",    "cgroup2", "configfs", "debugfs", "devpts",
                      "efivarfs", "fusectl",     "hugetlbfs",  "mqueue",    "nfsd",    "nsfs",     "proc",    "pstore",
                      "ramfs",    "rpc_pipefs",  "securityfs", "selinuxfs", "sysfs",   "tracefs"});
  }
  /// A kind that is not listed may ask a server for its size.
  bool is_local() const {
    return is_one_of({"btrfs", "devtmpfs", "erofs", "exfat", "ext2", "ext3", "ext4", "f2fs", "iso9660", "ntfs3",
                      "overlay", "rootfs", "squashfs", "tmpfs", "vfat", "xfs", "zfs"});
  }
  bool covers(const std::string& path) const { return (path + '/').starts_with(point == "/" ? point : point + '/'); }
};

/// The kernel writes a space as \040.
std::string unescaped(std::string text) {
  for (auto at = text.find('\\'); at != std::string::npos && at + 4 <= text.size(); at = text.find('\\', at + 1)) {
    int code = 0;
    if (std::from_chars(&text[at + 1], text.data() + at + 4, code, 8).ptr == text.data() + at + 4) {
      text.replace(at, 4, 1, static_cast<char>(code));
    }
  }
  return text;
}

std::vector<Mount> parse_mounts(const std::string& table) {
  std::vector<Mount> mounts;
  for (const std::string& line : split(table, '\n')) {
    const auto fields = split(line, ' ');
    if (fields.size() < 4) continue;
    mounts.push_back(
        {public_mount_source(unescaped(fields[0])), unescaped(fields[1]), fields[2], public_mount_options(fields[3])});
  }
  return mounts;
}

/// In parted's words. Empty for a device that is no partition.
std::string alignment(const std::string& device) {
  const fs::path folder = system_path("/sys/class/block") / fs::path(device).filename();
  const auto start = read_integer(folder / "start");
  if (!start) return {};
  return read_value(folder / "partition") + (*start * sector_bytes % (4 * kib) == 0 ? " aligned" : " not aligned");
}

void read_sizes(const Notes& notes, const std::string& key, const Mount& mount) {
  notes.step("reading the size of " + mount.point);
  struct statvfs sizes{};
  if (::statvfs(system_path(mount.point).c_str(), &sizes) != 0) {
    notes.unread(key + "/Size", fmt::format("{}: {}", mount.point, std::generic_category().message(errno)));
    return;
  }
  notes.put(key + "/Size", size_text(static_cast<double>(sizes.f_blocks * sizes.f_frsize), Rounding::up));
  notes.put(key + "/Avail", size_text(static_cast<double>(sizes.f_bavail * sizes.f_frsize), Rounding::up));
  if (mount.source.starts_with("/dev/")) notes.put(key + "/Block_size", std::to_string(sizes.f_bsize));
}

void read_file_systems(const Notes& notes, const std::vector<Mount>& mounts) {
  std::vector<Mount> shown;
  for (const Mount& mount : mounts) {
    // A later mount hides an earlier one at the same place.
    std::erase_if(shown, [&](const Mount& earlier) { return earlier.point == mount.point; });
    if (!mount.is_pseudo() && !mount.source.starts_with("/dev/loop")) shown.push_back(mount);
  }
  Json rows = Json::array();
  for (const Mount& mount : shown) {
    rows.push_back({{"Filesystem", mount.source},
                    {"Type", mount.type},
                    {"Size", nullptr},
                    {"Avail", nullptr},
                    {"Mounted", mount.point}});
    if (mount.source.starts_with("/dev/"))
      rows.back().update({{"Block_size", nullptr}, {"4k_alignment", alignment(mount.source)}});
  }
  notes.put("Storage/file_system", rows);
  for (std::size_t i = 0; i < shown.size(); ++i) {
    const std::string key = fmt::format("Storage/file_system/{}", i);
    const auto remote = std::ranges::find_if(
        shown, [&](const Mount& other) { return !other.is_local() && other.covers(shown[i].point); });
    if (remote == shown.end()) {
      read_sizes(notes, key, shown[i]);
    } else {
      notes.unread(key + "/Size", fmt::format("{} is on {}, which may ask a server", shown[i].point, remote->type));
    }
  }
}

Json block_device(const Notes& notes, const std::string& key, const fs::path& device, const fs::path& disk) {
  const auto sectors = read_integer(device / "size");
  const auto logical = read_integer(disk / "queue/logical_block_size");
  const auto physical = read_integer(disk / "queue/physical_block_size");
  Json row{{"NAME", device.filename()},
           {"SIZE", sectors ? Json(size_text(static_cast<double>(*sectors) * sector_bytes)) : Json()},
           {"MODEL", read_value(device / "device/model")},
           {"Rotational", text_or_null(read_value(disk / "queue/rotational"))},
           {"Block_size", nullptr}};
  if (logical && physical) {
    row["Block_size"] = fmt::format("Sector size (logical/physical): {} bytes / {} bytes", *logical, *physical);
  }
  if (device != disk || !disk.filename().string().starts_with("nvme")) return row;
  const auto used = read_integer(disk / "nuse");
  const double bytes = static_cast<double>(used.value_or(0)) * static_cast<double>(logical.value_or(0));
  const bool large = bytes >= tera;
  row["Nvme_usage"] =
      used && logical ? Json(fmt::format("{:.2f}{}B", bytes / (large ? tera : giga), large ? 'T' : 'G')) : Json();
  if (!used) notes.unread(key + "/Nvme_usage", "this kernel does not show it in /sys");
  return row;
}

void read_block_devices(const Notes& notes) {
  const fs::path folder = system_path("/sys/block");
  if (!machine::is_present(folder)) return notes.unread("Storage/block_device", "there is no /sys/block");
  Json rows = Json::array();
  Json serials = Json::array();
  for (const std::string& name : machine::names_in(folder)) {
    const fs::path disk = folder / name;
    if (name.starts_with("loop") || name.starts_with("ram") || read_value(disk / "hidden") == "1") continue;
    notes.step("reading the disk " + name);
    rows.push_back(block_device(notes, fmt::format("Storage/block_device/{}", rows.size()), disk, disk));
    // SCSI disks have theirs in a page of product data, after four bytes of heading.
    const std::string page = read_if_readable(disk / "device/vpd_pg80").value_or("");
    const std::string serial = read_value(disk / "device/serial") + read_value(disk / "serial");
    const std::string_view in_page = trim(std::string_view(page).substr(std::min<std::size_t>(page.size(), 4)));
    if (!serial.empty() || !in_page.empty())
      serials.push_back({{"name", name}, {"serial", serial.empty() ? in_page : serial}});
    for (const std::string& entry : machine::names_in(disk)) {
      if (machine::is_present(disk / entry / "partition")) rows.push_back(block_device(notes, "", disk / entry, disk));
    }
  }
  notes.put("Storage/block_device", rows);
  notes.put("gpuvet/serials/disks", serials);
}

}  // namespace

void read_storage(const Notes& notes) {
  const Json table = notes.file("Storage/file_system", "/proc/self/mounts");
  const std::vector<Mount> mounts = parse_mounts(table.is_string() ? table.get<std::string>() : "");
  std::string text;
  for (const Mount& mount : mounts) {
    text += fmt::format("{} on {} type {} ({})\n", mount.source, mount.point, mount.type, mount.options);
  }
  if (table.is_string()) notes.put("Storage/mapping_bwtween_filesystem_and_blockdevice", text);
  read_block_devices(notes);
  if (table.is_string()) read_file_systems(notes, mounts);
}

}  // namespace gpuvet::info
