#include "info/pci.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <system_error>

#include "base/text.hpp"
#include "info/parts.hpp"
#include "machine/pci_bus.hpp"
#include "machine/sysroot.hpp"

namespace gpuvet::info {
namespace {

using machine::read_value;
using machine::system_path;

fs::path folder_of(const std::string& address) { return system_path("/sys/bus/pci/devices") / address; }

/// The host bridge ("pci0000:17"), and each function from there down to the device.
std::vector<std::string> path_to(const fs::path& folder) {
  std::vector<std::string> path;
  std::error_code error;
  for (const fs::path& part : fs::canonical(folder, error)) {
    const std::string name = part;
    if (matches_whole(name, "pci[0-9a-f]+:[0-9a-f]+") || !machine::sysfs_address(name).empty()) path.push_back(name);
  }
  return path;
}

std::string without_0x(const std::string& text) { return text.starts_with("0x") ? text.substr(2) : text; }

/// The rest of the line that starts so.
std::string line_after(std::string_view text, const std::string& start) {
  const auto at = text.find(start);
  if (at == std::string_view::npos) return {};
  text.remove_prefix(at + start.size());
  return std::string(text.substr(0, text.find('\n')));
}

/// A vendor's line in pci.ids, and the indented lines of its products.
std::string vendor_entry(const std::string& vendor) {
  for (const char* file : {"/usr/share/misc/pci.ids", "/usr/share/hwdata/pci.ids", "/usr/share/pci.ids"}) {
    const std::string table = '\n' + read_value(system_path(file));
    const auto start = table.find('\n' + vendor + "  ");
    if (start == std::string::npos) continue;
    auto end = table.find('\n', start + 1);
    while (end != std::string::npos && (table[end + 1] == '\t' || table[end + 1] == '#'))
      end = table.find('\n', end + 1);
    return table.substr(start, end - start);
  }
  return {};
}

Json link_of(const fs::path& device, const std::string& kind) {
  const std::string speed = read_value(device / (kind + "_link_speed"));
  if (speed.empty() || speed.starts_with("Unknown")) return nullptr;
  return fmt::format("{} x{}", speed, read_value(device / (kind + "_link_width")));
}

}  // namespace

std::string pci_address_of(const fs::path& folder) {
  const auto path = path_to(folder / "device");
  return path.empty() ? "" : machine::sysfs_address(path.back());
}

std::string pci_name(const std::string& address) {
  const std::string vendor = without_0x(read_value(folder_of(address) / "vendor"));
  const std::string product = without_0x(read_value(folder_of(address) / "device"));
  const std::string entry = vendor_entry(vendor);
  const std::string vendor_name = line_after(entry, '\n' + vendor + "  ");
  const std::string product_name = line_after(entry, "\n\t" + product + "  ");
  return std::string(trim(
      fmt::format("{} {}", vendor_name.empty() ? vendor : vendor_name, product_name.empty() ? product : product_name)));
}

void read_pci(const Notes& notes) {
  const auto addresses = machine::names_in(folder_of(""));
  if (addresses.empty()) return notes.unread("gpuvet/pci_devices", "/sys/bus/pci/devices shows none");
  notes.put("gpuvet/pci_devices", Json::array());
  for (const std::string& address : addresses) {
    const fs::path device = folder_of(address);
    const auto text = [&](const char* name) { return text_or_null(without_0x(read_value(device / name))); };
    const auto node = machine::read_integer(device / "numa_node");
    notes.step("reading the PCI device " + address);
    notes.put("gpuvet/pci_devices/-", {{"address", address},
                                       {"vendor", text("vendor")},
                                       {"device", text("device")},
                                       {"class", text("class")},
                                       {"driver", text_or_null(machine::link_name(device / "driver"))},
                                       {"is_virtual_function", machine::is_present(device / "physfn")},
                                       {"numa_node", node.value_or(-1) < 0 ? Json() : json_or_null(node)},
                                       {"cpus", text("local_cpulist")},
                                       {"link", link_of(device, "current")},
                                       {"max_link", link_of(device, "max")},
                                       {"path", path_to(device)}});
  }
}

}  // namespace gpuvet::info
