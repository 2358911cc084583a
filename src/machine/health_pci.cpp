#include <fcntl.h>
#include <unistd.h>

#include <endian.h>
#include <algorithm>
#include <system_error>

#include "base/descriptor.hpp"
#include "base/text.hpp"
#include "machine/amd_cards.hpp"
#include "machine/health_reader.hpp"
#include "machine/host_facts.hpp"
#include "machine/pci_bus.hpp"
#include "machine/sysroot.hpp"

namespace gpuvet::machine {
namespace {

using State = HealthReading::State;

bool is_device(const fs::path& folder) { return !sysfs_address(folder.filename().string()).empty(); }

void set_aside(HealthReading& reading, State state, const char* reason) {
  reading.state = state;
  reading.reason = reason;
}

void read_path(const fs::path& device, HealthReading& reading) {
  const PcieLink now = read_sysfs_link(device, "current");
  const PcieLink best = best_link(device);
  if (!now.width || !best.width) return set_aside(reading, State::unreadable, "sysfs does not show its link");
  reading.numbers = {{"width", *now.width}, {"max_width", *best.width}};
  if (now.generation && best.generation) {
    reading.numbers.insert({{"generation", *now.generation}, {"max_generation", *best.generation}});
  }
  // Above a port is its switch's upstream port, which is the lower end of the next link.
  for (fs::path end = device.parent_path().parent_path(); is_device(end); end = end.parent_path().parent_path()) {
    const auto width = read_sysfs_link(end, "current").width;
    const auto max_width = best_link(end).width;
    if (!width || !max_width || *width >= *max_width) continue;
    reading.texts["bridge"] = end.filename();
    reading.numbers.insert({{"bridge_width", *width}, {"bridge_max_width", *max_width}});
    return;
  }
}

/// A port's ACS control register, which is zero if it has none. Only root can read that far into `config`.
std::optional<unsigned> acs_control(const fs::path& port) {
  constexpr unsigned first_extended = 0x100;
  constexpr unsigned acs_id = 0x000d;
  constexpr int most_capabilities = 480;
  const Descriptor config(::open((port / "config").c_str(), O_RDONLY | O_CLOEXEC));
  const auto word_at = [&](unsigned offset) -> std::optional<std::uint32_t> {
    std::uint32_t word = 0;
    if (::pread(config.get(), &word, sizeof word, offset) != sizeof word) return std::nullopt;
    return le32toh(word);
  };
  unsigned offset = first_extended;
  for (int seen = 0; seen < most_capabilities && offset >= first_extended; ++seen) {
    const auto header = word_at(offset);
    if (!header || *header == ~0U) return std::nullopt;
    if ((*header & 0xffffU) == acs_id) {
      const auto registers = word_at(offset + 4);
      return registers ? std::optional(*registers >> 16U) : std::nullopt;
    }
    offset = (*header >> 20U) & 0xffcU;
  }
  return 0;
}

void read_acs(const fs::path& device, HealthReading& reading) {
  // Source validation, which lspci shows as SrcValid+, and the redirection of requests and of completions.
  constexpr unsigned redirecting = 0x1 | 0x4 | 0x8;
  std::vector<std::string> ports;
  // Only a switch's ports count: at a root port, traffic has already come to the CPU.
  for (fs::path port = device.parent_path(); is_device(port.parent_path()); port = port.parent_path().parent_path()) {
    const auto control = acs_control(port);
    if (!control) return set_aside(reading, State::unreadable, "only root can read a bridge's settings");
    if ((*control & redirecting) != 0) ports.push_back(port.filename());
  }
  if (!ports.empty()) reading.texts["ports"] = join(ports, ", ");
}

void read_iommu(const fs::path& device, HealthReading& reading) {
  reading.texts["mode"] = is_present(device / "iommu_group") ? read_value(device / "iommu_group" / "type") : "off";
  if (reading.text("mode").empty()) set_aside(reading, State::unreadable, "the kernel does not show its IOMMU mode");
}

/// Of a GPU or an RDMA adapter that a driver of this machine uses, else empty.
std::string kind_of(const fs::path& device) {
  if (is_nvidia_gpu(device)) return link_name(device / "driver") == "nvidia" ? "gpu" : "";
  return is_present(device / "infiniband") && !is_present(device / "physfn") ? "nic" : "";
}

void list_devices(const Prober& prober, HealthReading& listing) {
  if (read_host().is_virtual) return set_aside(listing, State::unsupported, "a virtual machine's bridges are made up");
  const fs::path devices = system_path("/sys/bus/pci/devices");
  const std::vector<std::string> addresses = names_in(devices);
  if (addresses.empty()) return set_aside(listing, State::unreadable, "sysfs shows no PCI bus");
  const std::vector<AmdCard> cards = gpu_vendor() == Vendor::amd ? amd_cards_on_bus() : std::vector<AmdCard>{};
  ProbeChain chain;
  for (const std::string& address : addresses) {
    const auto amd = std::ranges::find(cards, address, &AmdCard::address);
    const std::string kind = amd != cards.end() && amd->driver == "amdgpu" ? "gpu" : kind_of(devices / address);
    if (kind.empty()) continue;
    std::error_code error;
    const fs::path device = fs::canonical(devices / address, error);
    const std::string model = read_value(device / "device") + ':' + read_value(device / "subsystem_device");
    const fs::path edge = amd != cards.end() ? amd->edge : device;
    const auto add = [&](const char* check, const char* step, const fs::path& folder,
                         void (*read)(const fs::path&, HealthReading&)) {
      chain.push_back({{.check = check, .part = address, .texts = {{"kind", kind}, {"model", model}}},
                       step,
                       [=](HealthReading& reading) { read(folder, reading); }});
    };
    add("pcie-path", "reading the PCIe links above it", edge, read_path);
    add("acs", "reading the ACS settings above it", edge, read_acs);
    if (kind == "gpu") add("iommu", "reading its IOMMU group", device, read_iommu);
  }
  prober.start(std::move(chain));
}

void read_peermem(HealthReading& reading) {
  const fs::path modules = system_path("/sys/module");
  if (!is_present(modules)) return set_aside(reading, State::unreadable, "sysfs shows no kernel modules");
  const std::string listed = read_value(system_path("/proc/modules"));
  bool loaded = false;
  for (const char* name : {"nvidia_peermem", "nv_peer_mem", "efa_nv_peermem"}) {
    loaded = loaded || is_present(modules / name) || !value_of(listed, name).empty();
  }
  // NVIDIA's GPUDirect RDMA needs, for DMA-BUF, the open kernel module and Linux 5.12.
  const std::vector<std::string> release = split(read_value(system_path("/proc/sys/kernel/osrelease")) + "..", '.');
  const bool is_recent = std::pair(parse_integer(release[0]).value_or(0), parse_integer(release[1]).value_or(0)) >=
                         std::pair<std::int64_t, std::int64_t>(5, 12);
  const bool is_open = read_value(system_path("/proc/driver/nvidia/version")).find("Open Kernel") != std::string::npos;
  reading.numbers = {{"loaded", loaded}, {"dma_buf", is_recent && is_open}};
}

}  // namespace

Probe pci_probe(const Prober& prober) {
  return {{.check = "pci"}, "listing the PCI bus", [&prober](HealthReading& one) { list_devices(prober, one); }};
}

Probe peermem_probe() { return {{.check = "peermem"}, "listing the kernel's modules", read_peermem}; }

}  // namespace gpuvet::machine
