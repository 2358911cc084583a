#include "machine/pci_bus.hpp"

#include <algorithm>
#include <array>
#include <fstream>
#include <system_error>

#include "base/text.hpp"
#include "machine/numa.hpp"
#include "machine/sysroot.hpp"

namespace gpuvet::machine {
namespace {

/// GT/s of a lane, from generation 1 up.
constexpr std::array lane_rates{2.5, 5.0, 8.0, 16.0, 32.0, 64.0, 128.0};

}  // namespace

/// A device's real folder lies inside its port's, and that inside the folders of the bridges above.
PcieLink slowest_link_above_port(const fs::path& device) {
  std::error_code error;
  const fs::path port = fs::canonical(device, error).parent_path();
  PcieLink slowest;
  double slowest_rate = 0;
  for (fs::path bridge = port.parent_path(); !sysfs_address(bridge.filename().string()).empty();
       bridge = bridge.parent_path()) {
    const PcieLink link = read_sysfs_link(bridge, "current");
    if (!link.generation || !link.width) continue;
    const double rate = lane_rates.at(static_cast<std::size_t>(*link.generation - 1)) * *link.width;
    if (slowest_rate == 0 || rate < slowest_rate) {
      slowest = link;
      slowest_rate = rate;
    }
  }
  return slowest;
}

/// sysfs's other files were filled in at boot, and only `config` asks the device. Its first 16 bytes hold the IDs and
/// the revision; root could read 4 KiB, slowly.
bool is_silent(const fs::path& device) {
  std::array<char, 16> header{};
  std::ifstream config;
  config.rdbuf()->pubsetbuf(nullptr, 0);
  config.open(device / "config", std::ios::binary);
  config.read(header.data(), header.size());
  constexpr std::size_t revision = 8;
  return header[revision] == '\xff' || read_value(device / "revision") == "0xff";
}

PcieLink best_link(const fs::path& device) {
  const PcieLink own = read_sysfs_link(device, "max");
  const PcieLink port = read_sysfs_link(device.parent_path(), "max");
  // An empty optional is less than any other, so an end that is unknown leaves the link unknown.
  return {.generation = std::min(own.generation, port.generation), .width = std::min(own.width, port.width)};
}

PcieLink read_sysfs_link(const fs::path& device, const std::string& kind) {
  // Speeds read like "32.0 GT/s PCIe", and an unknown width as 0, 63 or 255.
  constexpr int widest = 32;
  PcieLink link;
  const auto rate = parse_number(split(read_value(device / (kind + "_link_speed")), ' ').front());
  const auto* known = std::ranges::find(lane_rates, rate.value_or(0));
  if (known != lane_rates.end()) link.generation = static_cast<int>(known - lane_rates.begin()) + 1;
  const auto width = read_integer(device / (kind + "_link_width"));
  if (width && *width > 0 && *width <= widest) link.width = static_cast<int>(*width);
  return link;
}

bool is_nvidia_gpu(const fs::path& device) {
  if (read_value(device / "vendor") != "0x10de" || is_present(device / "physfn")) return false;
  const std::string kind = read_value(device / "class");
  return kind.starts_with("0x0300") || kind.starts_with("0x0302");
}

const BusGpu* PciBus::find(const std::string& address) const {
  const auto found = std::ranges::find(gpus, address, &BusGpu::address);
  return found == gpus.end() ? nullptr : &*found;
}

bool PciBus::lacks(const std::string& address) const {
  return !addresses.empty() && !std::ranges::binary_search(addresses, address);
}

PciBus read_pci_bus(bool is_virtual) {
  const fs::path devices = system_path("/sys/bus/pci/devices");
  PciBus bus{.addresses = names_in(devices)};
  for (const std::string& address : bus.addresses) {
    const fs::path device = devices / address;
    if (!is_nvidia_gpu(device)) continue;
    const std::string driver = link_name(device / "driver");
    bus.gpus.push_back({.address = address,
                        .driver = driver,
                        // A card that another driver has is not ours to wake.
                        .silent = (driver.empty() || driver == "nvidia") && is_silent(device),
                        .card_link = read_sysfs_link(device, "max"),
                        .upstream_link = is_virtual ? PcieLink{} : slowest_link_above_port(device),
                        .numa_node = numa_node_of(address)});
  }
  return bus;
}

std::string sysfs_address(std::string_view bus_id) {
  constexpr std::string_view shortest = "0000:00:00.0";
  std::string address = lower_case(bus_id);
  if (!matches_whole(address, "[0-9a-f]{4,8}:[0-9a-f]{2}:[0-9a-f]{2}[.][0-7]")) return {};
  while (address.size() > shortest.size() && address.front() == '0') address.erase(0, 1);
  return address;
}

}  // namespace gpuvet::machine
