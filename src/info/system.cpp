#include <fmt/format.h>
#include <sys/utsname.h>

#include <map>
#include <system_error>

#include "base/error.hpp"
#include "base/text.hpp"
#include "info/parts.hpp"
#include "info/secrets.hpp"
#include "machine/sysroot.hpp"

namespace gpuvet::info {
namespace {

using machine::names_in;
using machine::read_value;
using machine::system_path;

std::string uname_text() {
  utsname name{};
  if (::uname(&name) != 0) throw_errno("cannot read the kernel's name");
  return fmt::format("{} {} {} {} {} GNU/Linux", std::data(name.sysname), std::data(name.nodename),
                     std::data(name.release), std::data(name.version), std::data(name.machine));
}

/// Entering the first mounts a file system, and reading the next two puts a warning in the kernel log. The last is
/// a fresh random number.
bool is_left_alone(const std::string& name) {
  return name == "fs.binfmt_misc" || name.ends_with(".base_reachable_time") || name.ends_with(".retrans_time") ||
         name == "kernel.random.uuid";
}

/// Only what any user may read, even for root: the kernel keeps its keys, and files that act when read, from others.
Json kernel_parameters() {
  const fs::path root = system_path("/proc/sys");
  std::map<std::string, std::string> parameters;
  std::error_code error;
  for (fs::recursive_directory_iterator entry(root, fs::directory_options::skip_permission_denied, error), end;
       !error && entry != end; entry.increment(error)) {
    std::string name = entry->path().lexically_relative(root);
    // As sysctl spells it, with the dot of a VLAN's name as a slash.
    std::ranges::transform(name, name.begin(), [](char c) { return c == '/' ? '.' : c == '.' ? '/' : c; });
    if (is_left_alone(name) || is_secret_sysctl(name)) {
      entry.disable_recursion_pending();
      continue;
    }
    std::error_code gone;
    const fs::file_status status = entry->symlink_status(gone);
    if (!is_regular_file(status) || (status.permissions() & fs::perms::others_read) == fs::perms::none) continue;
    if (const auto value = read_if_readable(entry->path())) parameters[name] = trim(*value);
  }
  return parameters;
}

/// The keys are the words of lsmod's heading, so "Used" is the count and "by" the list.
Json kernel_modules(const std::string& text) {
  Json modules = Json::array();
  for (const std::string& line : split(text, '\n')) {
    const auto fields = split(line, ' ');
    if (fields.size() < 4) continue;
    Json module{{"Module", fields[0]}, {"Size", fields[1]}, {"Used", fields[2]}};
    if (fields[3].ends_with(',')) module["by"] = fields[3].substr(0, fields[3].size() - 1);
    modules.push_back(module);
  }
  return modules;
}

/// lsvmbus would give a name for each class, from a table of its own.
Json vmbus_devices() {
  Json devices = Json::object();
  const fs::path folder = system_path("/sys/bus/vmbus/devices");
  for (const std::string& name : names_in(folder)) {
    const std::string driver = machine::link_name(folder / name / "driver");
    devices["VMBUS ID " + read_value(folder / name / "id")] =
        trim(fmt::format("{} {}", driver, read_value(folder / name / "class_id")));
  }
  return devices;
}

}  // namespace

void read_system(const Notes& notes) {
  const auto copy = [&](const std::string& key, const fs::path& path) { notes.put(key, notes.file(key, path)); };
  const fs::path dmi = "/sys/class/dmi/id";
  notes.put("System/uname", uname_text());
  copy("System/os", "/proc/version");
  copy("System/system_manufacturer", dmi / "sys_vendor");
  copy("System/system_product", dmi / "product_name");
  copy("gpuvet/serials/system", dmi / "product_serial");
  copy("gpuvet/serials/board", dmi / "board_serial");
  copy("gpuvet/serials/chassis", dmi / "chassis_serial");
  if (const Json modules = notes.file("System/kernel_modules", "/proc/modules"); modules.is_string()) {
    notes.put("System/kernel_modules", kernel_modules(modules));
  }
  if (const Json devices = vmbus_devices(); !devices.empty()) notes.put("System/vmbus", devices);

  notes.step("reading /proc/sys");
  if (const Json parameters = kernel_parameters(); !parameters.empty()) {
    notes.put("System/kernel_parameters", parameters);
  } else {
    notes.unread("System/kernel_parameters", "nothing in /proc/sys can be read");
  }
}

}  // namespace gpuvet::info
