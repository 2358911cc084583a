#include <fmt/format.h>
#include <linux/ethtool.h>
#include <linux/sockios.h>
#include <net/if.h>
#include <net/if_arp.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include <algorithm>
#include <cstdlib>

#include "base/descriptor.hpp"
#include "base/text.hpp"
#include "info/parts.hpp"
#include "info/pci.hpp"
#include "machine/sysroot.hpp"

namespace gpuvet::info {
namespace {

using machine::is_present;
using machine::names_in;
using machine::read_value;
using machine::system_path;

/// For the "0x1003" of sysfs. Zero if the text is no number.
long number_in(const std::string& text) { return std::strtol(text.c_str(), nullptr, 0); }

/// What `ethtool -i` asks the kernel, which any user may. The socket is only a handle, and sends nothing.
std::optional<ethtool_drvinfo> driver_facts(const std::string& interface) {
  if (system_path("/") != "/") return std::nullopt;  // The names of another system's /sys mean nothing to this kernel.
  const Descriptor handle(::socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  ethtool_drvinfo facts{.cmd = ETHTOOL_GDRVINFO};
  ifreq request{};
  interface.copy(std::data(request.ifr_name), IFNAMSIZ - 1);
  request.ifr_data = reinterpret_cast<char*>(&facts);
  if (!handle.is_open() || ::ioctl(handle.get(), SIOCETHTOOL, &request) != 0) return std::nullopt;
  return facts;
}

Json nic(const Notes& notes, const std::string& key, const fs::path& folder) {
  const std::string address = pci_address_of(folder);
  const auto facts = driver_facts(folder.filename());
  const std::string driver = machine::link_name(folder / "device/driver");
  const std::string release = facts ? std::data(facts->version) : read_value(folder / "device/driver/module/version");
  std::string firmware = facts ? std::data(facts->fw_version) : "";
  for (const std::string& adapter : names_in(folder / "device/infiniband")) {
    if (firmware.empty()) firmware = read_value(folder / "device/infiniband" / adapter / "fw_ver");
  }
  if (!facts && firmware.empty()) notes.unread(key + "/firmware", "the driver does not tell it");
  const bool is_infiniband = machine::read_integer(folder / "type") == ARPHRD_INFINIBAND;
  Json row{{"logical_name", folder.filename()},
           {"disabled", (number_in(read_value(folder / "flags")) & IFF_UP) == 0},
           {"model", address.empty() ? "" : pci_name(address)},
           {"description", is_infiniband ? "InfiniBand interface" : "Ethernet interface"},
           {"driver", trim(driver + ' ' + release)},
           {"firmware", facts ? Json(firmware) : text_or_null(firmware)}};
  // With no link there is no speed, and SuperBench leaves the key out.
  if (const double megabits = parse_number(read_value(folder / "speed")).value_or(0); megabits > 0) {
    row["speed"] = dump_json(megabits / 1000) + " Gbit/s";
  }
  return row;
}

/// "4: ACTIVE" as "Active", and "5: LinkUp" as it is.
std::string state_name(const std::string& text) {
  const std::string name(trim(text.substr(text.find(':') + 1)));
  if (name == "INIT") return "Initializing";
  return matches_whole(name, "[A-Z]+") ? name.front() + lower_case(name.substr(1)) : name;
}

/// The last four groups of "fe80:0000:0000:0000:0c42:a103:0065:4b2a", as one number.
std::string guid(std::string text) {
  constexpr std::size_t digits = 16;
  std::erase(text, ':');
  return text.size() < digits ? text : "0x" + text.substr(text.size() - digits);
}

/// With ibstat's labels, from the files that it reads itself.
Json adapter_status(const fs::path& adapter) {
  const auto ports = names_in(adapter / "ports");
  Json status{{"CA type", read_value(adapter / "hca_type")},
              {"Number of ports", std::to_string(ports.size())},
              {"Firmware version", read_value(adapter / "fw_ver")},
              {"Hardware version", read_value(adapter / "hw_rev")},
              {"Node GUID", guid(read_value(adapter / "node_guid"))},
              {"System image GUID", guid(read_value(adapter / "sys_image_guid"))}};
  for (const std::string& number : ports) {
    const auto text = [&](const char* name) { return read_value(adapter / "ports" / number / name); };
    const auto decimal = [&](const char* name) {
      return text(name).empty() ? "" : std::to_string(number_in(text(name)));
    };
    status["Port " + number + ":"] = {{"State", state_name(text("state"))},
                                      {"Physical state", state_name(text("phys_state"))},
                                      {"Rate", split(text("rate"), ' ').front()},
                                      {"Base lid", decimal("lid")},
                                      {"LMC", text("lid_mask_count")},
                                      {"SM lid", decimal("sm_lid")},
                                      {"Capability mask", text("cap_mask")},
                                      {"Port GUID", guid(text("gids/0"))},
                                      {"Link layer", text("link_layer")}};
  }
  return status;
}

}  // namespace

void read_network(const Notes& notes) {
  const fs::path adapters = system_path("/sys/class/infiniband");
  const fs::path interfaces = system_path("/sys/class/net");
  // An adapter and its interface are one place on the bus, under the adapter's name.
  std::vector<std::string> places;
  const auto add_place = [&](const fs::path& folder) {
    const std::string address = pci_address_of(folder);
    if (address.empty() || std::ranges::count(places, address) > 0) return;
    places.push_back(address);
    notes.put("gpuvet/topology/nics/-", {{"name", folder.filename()}, {"pci_address", address}});
  };

  Json status = Json::object();
  for (const std::string& name : names_in(adapters)) {
    notes.step("reading the adapter " + name);
    add_place(adapters / name);
    status["CA '" + name + "'"] = adapter_status(adapters / name);
  }
  notes.put("Network/ib/ib_device_status", status);
  if (status.empty()) notes.put("Network/ib/ib_device_info", status);

  if (!is_present(interfaces)) return notes.unread("Network/nic", "there is no /sys/class/net");
  notes.put("Network/nic", Json::array());
  int count = 0;
  for (const std::string& name : names_in(interfaces)) {
    if (!is_present(interfaces / name / "device")) continue;  // Loopback, bridges and containers' links.
    notes.step("reading the interface " + name);
    add_place(interfaces / name);
    notes.put("Network/nic/-", nic(notes, fmt::format("Network/nic/{}", count++), interfaces / name));
  }
}

}  // namespace gpuvet::info
