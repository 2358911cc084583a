#include <fmt/format.h>

#include <algorithm>
#include <thread>

#include "base/text.hpp"
#include "base/units.hpp"
#include "machine/amd_sensors.hpp"
#include "machine/health_reader.hpp"
#include "machine/host_facts.hpp"
#include "machine/pci_bus.hpp"
#include "machine/sysroot.hpp"

namespace gpuvet::machine {
namespace {

using State = HealthReading::State;

/// A file that is there and gives no answer is another matter than one that this card does not have.
void lacks_answer(HealthReading& reading, bool is_there, const std::string& what) {
  reading.state = is_there ? State::unreadable : State::unsupported;
  reading.reason = (is_there ? "the driver does not answer for its " : "the driver shows no ") + what;
}

void read_amd_ecc(const AmdCard& card, HealthReading& reading) {
  const RasCounts counts = read_ras_counts(card);
  if (!counts.is_supported) return lacks_answer(reading, false, "RAS counts");
  reading.numbers = {{"uncorrected", static_cast<double>(counts.uncorrected)},
                     {"corrected", static_cast<double>(counts.corrected)}};
  std::vector<std::string> blocks;
  blocks.reserve(counts.by_block.size());
  for (const auto& [block, count] : counts.by_block) blocks.push_back(fmt::format("{} in {}", count, block));
  if (!blocks.empty()) reading.texts["blocks"] = join(blocks, ", ");
  if (!counts.unread.empty()) return lacks_answer(reading, true, "RAS counts of " + counts.unread);
  reading.counters["volatile"] = counts.uncorrected;
}

/// Each line is like "0x00000001 : 0x00001000 : R": reserved, pending, or failed to be reserved.
void read_amd_bad_pages(const AmdCard& card, HealthReading& reading) {
  const fs::path file = card.folder / "ras/gpu_vram_bad_pages";
  const auto text = read_if_readable(file);
  if (!text) return lacks_answer(reading, is_present(file), "list of bad pages");
  reading.numbers = {{"bad_pages", 0}, {"pending", 0}, {"failed", 0}};
  for (const std::string& line : split(*text, '\n')) {
    if (trim(line).empty()) continue;
    const std::vector<std::string> fields = split(line, ':');
    const std::string_view flag = fields.size() == 3 ? trim(fields.back()) : "";
    if (flag != "R" && flag != "P" && flag != "F") {
      reading.state = State::unreadable;
      reading.reason = fmt::format("its list of bad pages has the unknown line '{}'", printable(line, 60));
      continue;
    }
    ++reading.numbers["bad_pages"];
    if (flag != "R") ++reading.numbers[flag == "P" ? "pending" : "failed"];
  }
}

void read_amd_heat(const AmdCard& card, HealthReading& reading) {
  const auto too_hot = is_too_hot(card);
  if (!too_hot) return lacks_answer(reading, !card.hwmon.empty(), "temperatures and their limits");
  reading.numbers["events"] = *too_hot ? static_cast<double>(clock_event::software_thermal) : 0;
}

void read_amd_link(const AmdCard& card, HealthReading& reading) {
  const auto width = read_sysfs_link(card.edge, "current").width;
  const auto max_width = best_link(card.edge).width;
  if (!width || !max_width) return lacks_answer(reading, false, "PCIe link");
  reading.numbers = {{"width", *width}, {"max_width", *max_width}};
  if (card.edge == card.folder && read_host().is_virtual) {
    reading.state = State::unsupported;
    reading.reason = "a virtual machine shows only the link inside the card";
  } else if (card.kind != AmdKind::instinct && *width < *max_width) {
    reading.state = State::unreadable;
    reading.reason = "an idle Radeon turns lanes off";
  }
}

void read_amd_replays(const AmdCard& card, HealthReading& reading) {
  const auto count = read_sensor(card, AmdSensor::pcie_replays);
  if (!count) return lacks_answer(reading, is_present(card.folder / "pcie_replay_count"), "count of PCIe replays");
  reading.counters["replays"] = static_cast<std::uint64_t>(*count);
}

void read_amd_users(const AmdNode& node, Clock::time_point patience, HealthReading& reading) {
  auto processes = amd_processes(node);
  for (; processes && !processes->empty() && Clock::now() < patience; processes = amd_processes(node)) {
    std::this_thread::sleep_for(between_looks);
  }
  if (!processes) return lacks_answer(reading, true, "processes");
  reading.processes = *processes;
}

ProbeChain amd_card_probes(const HealthPolicy& policy, const AmdCard& card, int index) {
  ProbeChain chain{{{.check = "driver", .gpu = index}, "opening it", [card](HealthReading& identity) {
                      identity.texts = {{"uuid", card.uuid}, {"name", card.name}, {"address", card.address}};
                    }}};
  const auto add = [&](const char* check, const char* step, void (*read)(const AmdCard&, HealthReading&)) {
    chain.push_back({{.check = check, .part = card.uuid, .gpu = index}, step, [card, read](HealthReading& reading) {
                       read(card, reading);
                     }});
  };
  add("ecc", "reading its RAS counts", read_amd_ecc);
  add("remap", "reading its bad pages", read_amd_bad_pages);
  add("clocks", "reading its temperatures", read_amd_heat);
  add("pcie-link", "reading its PCIe link", read_amd_link);
  add("pcie-replays", "reading its PCIe replays", read_amd_replays);
  const auto patience = after(policy.expect_idle ? time_to_leave : Seconds(0));
  for (const AmdNode& node : card.nodes) {
    chain.push_back({{.check = "processes", .part = node.uuid, .gpu = index},
                     policy.expect_idle ? "waiting for its processes to end" : "listing its processes",
                     [node, patience](HealthReading& reading) { read_amd_users(node, patience, reading); }});
  }
  return chain;
}

}  // namespace

Probe amdgpu_probe(const Prober& prober) {
  return {{.check = "amdgpu"}, "listing amdgpu's GPUs", [&prober](HealthReading&) {
            std::set<std::string> started;
            for (const auto& [card, node] : visible_amd_gpus()) {
              if (started.insert(card.uuid).second) prober.start(amd_card_probes(prober.policy(), card, node.index));
            }
          }};
}

}  // namespace gpuvet::machine
