#include "machine/amd_cards.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <system_error>

#include "machine/sysroot.hpp"

namespace gpuvet::machine {
namespace {

constexpr std::string_view radeon_vendor = "0x1002";
constexpr std::string_view epyc_vendor = "0x1022";

/// By PCI device ID. Those before the MI300 call themselves display controllers, and only this tells them from one.
constexpr auto instinct_models =
    std::to_array<std::pair<std::string_view, std::string_view>>({{"0x66a0", "MI50"},
                                                                  {"0x66a1", "MI50/MI60"},
                                                                  {"0x7388", "MI100"},
                                                                  {"0x738c", "MI100"},
                                                                  {"0x738e", "MI100"},
                                                                  {"0x7408", "MI250X"},
                                                                  {"0x740c", "MI250X/MI250"},
                                                                  {"0x740f", "MI210"},
                                                                  {"0x7410", "MI200 VF"},
                                                                  {"0x74a0", "MI300A"},
                                                                  {"0x74a1", "MI300X"},
                                                                  {"0x74a2", "MI308X"},
                                                                  {"0x74a5", "MI325X"},
                                                                  {"0x74b5", "MI300X VF"}});

fs::path edge_of_card(const AmdCard& card) {
  const auto is_its_bridge = [&](const fs::path& bridge) {
    const std::string vendor = read_value(bridge / "vendor");
    return vendor == radeon_vendor || (vendor == epyc_vendor && card.kind == AmdKind::instinct);
  };
  // A switch is two bridges. An EPYC's root port has the same vendor, and no bridge above it.
  fs::path edge = card.folder;
  while (is_its_bridge(edge.parent_path()) && is_its_bridge(edge.parent_path().parent_path())) {
    edge = edge.parent_path().parent_path();
  }
  return edge;
}

std::optional<AmdCard> amd_card_at(const fs::path& device) {
  if (read_value(device / "vendor") != radeon_vendor || is_present(device / "physfn")) return std::nullopt;
  const std::string kind = read_value(device / "class");
  const bool is_accelerator = kind.starts_with("0x1200");
  if (!is_accelerator && !kind.starts_with("0x03")) return std::nullopt;

  std::error_code error;
  AmdCard card{
      .address = device.filename(), .folder = fs::canonical(device, error), .driver = link_name(device / "driver")};
  if (const auto chips = names_in(device / "hwmon"); !chips.empty()) card.hwmon = device / "hwmon" / chips.front();
  const std::string id = read_value(device / "device");
  const auto* model = std::ranges::find(instinct_models, id, &decltype(instinct_models)::value_type::first);
  // The Radeon Pro VII has the ID of an MI50, and calls itself a VGA controller.
  const bool is_known = model != instinct_models.end() && !kind.starts_with("0x0300");
  if (is_known || is_accelerator) {
    card.kind = AmdKind::instinct;
    card.name = is_known ? fmt::format("AMD Instinct {}", model->second) : fmt::format("AMD Instinct ({})", id);
  } else {
    if (card.driver != "amdgpu") return std::nullopt;
    // Only an APU has a sensor for the voltage of a north bridge.
    if (!card.hwmon.empty() && is_present(card.hwmon / "in1_input")) card.kind = AmdKind::integrated;
    card.name = fmt::format("AMD Radeon ({})", id);
  }
  card.edge = edge_of_card(card);
  return card;
}

void attach_amd_nodes(std::vector<AmdCard>& cards) {
  const std::vector<AmdNode> nodes = read_amd_nodes();
  for (AmdCard& card : cards) {
    std::ranges::copy_if(nodes, std::back_inserter(card.nodes),
                         [&](const AmdNode& node) { return node.pci_address == card.address; });
    if (card.nodes.empty()) continue;
    const std::string stated = card.nodes.front().uuid;
    const bool is_shared = std::ranges::any_of(
        nodes, [&](const AmdNode& node) { return node.uuid == stated && node.pci_address != card.address; });
    card.uuid = stated.empty() || is_shared ? "GPU-" + card.address : stated;
    // A cgroup may leave us only one of the partitions. SPX is the mode with one.
    const std::string mode = read_value(card.folder / "current_compute_partition");
    card.is_partitioned = card.nodes.size() > 1 || (mode.ends_with("PX") && mode != "SPX");
    for (AmdNode& node : card.nodes) node.uuid = card.is_partitioned ? card.uuid + '-' + node.gpu_id : card.uuid;
  }
}

}  // namespace

std::vector<AmdCard> amd_cards_on_bus() {
  const fs::path devices = system_path("/sys/bus/pci/devices");
  std::vector<AmdCard> cards;
  for (const std::string& address : names_in(devices)) {
    if (auto card = amd_card_at(devices / address)) cards.push_back(std::move(*card));
  }
  if (cards.empty()) return cards;
  const AmdKind highest = std::ranges::max_element(cards, {}, &AmdCard::kind)->kind;
  std::erase_if(cards, [&](const AmdCard& card) { return card.kind != highest; });
  return cards;
}

std::vector<AmdCard> amd_cards() {
  std::vector<AmdCard> cards = amd_cards_on_bus();
  attach_amd_nodes(cards);
  return cards;
}

std::vector<AmdGpu> visible_amd_gpus() {
  std::vector<AmdGpu> gpus;
  for (const AmdCard& card : amd_cards()) {
    for (const AmdNode& node : card.nodes) {
      if (node.ordinal) gpus.push_back({card, node});
    }
  }
  std::ranges::sort(gpus, {}, [](const AmdGpu& gpu) { return gpu.node.ordinal; });
  return gpus;
}

std::string amdgpu_version() {
  const fs::path module = system_path("/sys/module/amdgpu");
  if (!is_present(module)) return {};
  const std::string own = read_value(module / "version");
  return own.empty() ? read_value(system_path("/proc/sys/kernel/osrelease")) : own;
}

}  // namespace gpuvet::machine
