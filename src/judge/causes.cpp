#include "judge/causes.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.hpp"
#include "judge/limits.hpp"

namespace gpuvet::judge {
namespace {

/// A clock event in fewer of the readings than this did not shape the figure.
constexpr double lasting = 0.1;
/// More than a display takes, and less than any CUDA context on a large card.
constexpr std::uint64_t hidden_user_bytes = 400 * mib;

std::string describe(const GpuProcess& process) {
  const std::string memory = process.memory_bytes ? fmt::format(", {} MiB", *process.memory_bytes / mib) : "";
  return fmt::format("{} (pid {}{})", process.name.empty() ? "a process" : process.name, process.pid, memory);
}

std::string at_clock(const Telemetry& telemetry) {
  const auto clock = telemetry.median_of(&GpuReading::sm_clock_mhz);
  return clock ? fmt::format(" to {:.0f} MHz", *clock) : "";
}

std::optional<Cause> lowered_clock(const char* which, std::optional<double> seen_mhz, std::optional<double> max_mhz) {
  // Clocks move in steps of under 1%, and a healthy card that nothing limits is at the top one.
  if (!seen_mhz || !max_mhz || *seen_mhz > *max_mhz * 0.96) return std::nullopt;
  return Cause{"clocks-lowered", fmt::format("The {} clock was {:.0f} MHz of {:.0f}.", which, *seen_mhz, *max_mhz),
               "Look for locked or application clocks in `nvidia-smi -q -d CLOCK`, and reset them (-rgc, -rmc, -rac)."};
}

std::optional<Cause> power_cap(const machine::Gpu& gpu, const Telemetry& telemetry) {
  if (telemetry.share_with(clock_event::power_cap) < lasting) return std::nullopt;
  if (auto lowered = lowered_power_limit(gpu)) {
    lowered->cause += fmt::format(" It slowed the card{}.", at_clock(telemetry));
    return lowered;
  }
  return Cause{
      "power-capped",
      fmt::format("Its power limit slowed it{}, and it does less with that power than it should.", at_clock(telemetry)),
      "Check its cooling and any cap that the BMC sets; if both are in order, have the card replaced."};
}

Cause slow_host_link(const Assessment& assessment) {
  if (auto degraded = degraded_link(assessment)) return *degraded;
  const auto& upstream = assessment.gpu->upstream_link;
  const auto expected = expected_link(*assessment.gpu, assessment.expectation, assessment.figure->value);
  const bool is_current = !outruns(assessment.figure->value, upstream);
  if (is_current && upstream.width && upstream.width < expected.width) {
    return {"pcie-narrow", fmt::format("A link between the card's PCIe switch and the CPU is x{}.", *upstream.width),
            "Find it with `lspci -vv`, and reseat its riser or cable."};
  }
  if (is_current && upstream.generation && upstream.generation < expected.generation) {
    return {"pcie-slow",
            fmt::format("A link between the card's PCIe switch and the CPU is generation {}.", *upstream.generation),
            "Find it with `lspci -vv`, and reseat its riser or cable."};
  }
  return {"host-link-slow", "No link was seen to be narrow, so the path through the host is the likely limit.",
          "Look for other traffic on the host, for memory on a far NUMA node, and for IOMMU settings."};
}

std::optional<Cause> hidden_user(const machine::Gpu& gpu) {
  if (!gpu.processes.empty() || gpu.used_memory_bytes <= hidden_user_bytes) return std::nullopt;
  const double busy = gpu.utilization_percent.value_or(0);
  return Cause{
      "gpu-busy",
      fmt::format("A process hidden from us held {} MiB{} before the check.", gpu.used_memory_bytes.value_or(0) / mib,
                  busy > 0 ? fmt::format(" and kept the GPU {:.0f}% busy", busy) : ""),
      "Find it with nvidia-smi outside any container, and check again when it has gone."};
}

Cause slow_sm(const Assessment& assessment) {
  const Figure* slowest = nullptr;
  for (const auto& figure : assessment.job->figures) {
    if (matches_whole(figure.metric, "sm[0-9]+_flops") && (slowest == nullptr || figure.value < slowest->value)) {
      slowest = &figure;
    }
  }
  const std::string name =
      slowest == nullptr ? "One SM" : "SM " + slowest->metric.substr(2, slowest->metric.find('_') - 2);
  return {"slow-sm", name + " is slower than the others, and every kernel waits for it.",
          "Reset the GPU and check again; if it stays, have the card replaced."};
}

}  // namespace

std::optional<Cause> other_users(const machine::Gpu& gpu, const std::vector<GpuProcess>& seen) {
  std::vector<std::string> names;
  for (const auto& process : seen) {
    // The MPS server only stands for its clients, and we may be one.
    if (!process.name.ends_with("nvidia-cuda-mps-server")) names.push_back(describe(process));
  }
  if (!names.empty()) {
    return Cause{"gpu-busy", fmt::format("Another process was using the GPU: {}.", join(names, ", ")),
                 "Wait for it or stop it, and check again."};
  }
  return gpu.utilization_percent > 0 ? hidden_user(gpu) : std::nullopt;
}

std::optional<Cause> possible_users(const machine::Gpu& gpu, const std::vector<GpuProcess>& seen) {
  auto users = other_users(gpu, seen);
  return users ? users : hidden_user(gpu);
}

std::optional<Cause> users_so_far(const results::NodeResults& node, const std::string& uuid) {
  const machine::Gpu* gpu = node.inventory.find_gpu(uuid);
  if (gpu == nullptr) return std::nullopt;
  for (const auto& result : node.jobs) {
    if (result.job.device != uuid) continue;
    for (const auto& figure : result.figures) {
      if (auto users = other_users(*gpu, figure.telemetry.other_processes)) return users;
    }
  }
  if (auto users = other_users(*gpu, gpu->processes)) return users;
  // What is left is the MPS server, whose clients show only by the memory that they hold.
  machine::Gpu unlisted = *gpu;
  unlisted.processes.clear();
  return hidden_user(unlisted);
}

std::optional<Cause> lowered_power_limit(const machine::Gpu& gpu) {
  if (!gpu.power_limit_w || !gpu.default_power_limit_w || *gpu.power_limit_w >= *gpu.default_power_limit_w) {
    return std::nullopt;
  }
  const std::string command =
      gpu.architecture.empty() ? fmt::format("nvidia-smi -i {} -pl {:.0f}", gpu.card_uuid(), *gpu.default_power_limit_w)
                               : "rocm-smi --resetpoweroverdrive";
  return Cause{"power-capped",
               fmt::format("The power limit is set to {:.0f} W of the default {:.0f} W.", *gpu.power_limit_w,
                           *gpu.default_power_limit_w),
               fmt::format("Unless that is meant, restore it with `{}`.", command)};
}

std::optional<Cause> hardware_slowdown(const Telemetry& telemetry) {
  if (telemetry.share_with(clock_event::software_thermal | clock_event::hardware_thermal) >= lasting) {
    const auto hottest = telemetry.max_of(&GpuReading::temperature_c);
    return Cause{
        "overheating",
        fmt::format("Heat slowed it{}{}.", at_clock(telemetry), hottest ? fmt::format(", at {:.0f} C", *hottest) : ""),
        "Check the fans, the airflow or coolant, and the heat sink."};
  }
  if (telemetry.share_with(clock_event::power_brake | clock_event::hardware_slowdown) >= lasting) {
    return Cause{"power-brake", fmt::format("The hardware's emergency slowdown cut its clock{}.", at_clock(telemetry)),
                 "Check the power supplies and the card's power cables, and read the BMC's event log."};
  }
  return std::nullopt;
}

std::optional<Cause> degraded_link(const Assessment& assessment) {
  const double rate = assessment.figure->value;
  if (assessment.gauge->part != Part::host_link || bypasses_pcie(*assessment.gpu, assessment.expectation, rate)) {
    return std::nullopt;
  }
  const auto expected = expected_link(*assessment.gpu, assessment.expectation, rate);
  // An idle link saves power by slowing down, so only the best reading under load counts.
  const auto best = [&](std::optional<double> GpuReading::* field, std::optional<int> otherwise) {
    const auto value = assessment.figure->telemetry.max_of(field);
    return value ? std::optional(static_cast<int>(*value)) : otherwise;
  };
  const machine::PcieLink seen{.generation = best(&GpuReading::link_generation, expected.generation),
                               .width = best(&GpuReading::link_width, expected.width)};
  if (outruns(rate, seen)) return std::nullopt;
  if (seen.width && expected.width && *seen.width < *expected.width) {
    return Cause{"pcie-narrow", fmt::format("The link is x{} of x{}.", *seen.width, *expected.width),
                 "Reseat the card and its riser, or move it to a full-width slot."};
  }
  if (seen.generation && expected.generation && *seen.generation < *expected.generation) {
    return Cause{"pcie-slow",
                 fmt::format("The link ran at generation {} of {}.", *seen.generation,
                             std::max(*expected.generation, assessment.gpu->slot_link.generation.value_or(0))),
                 "Reseat the card and its riser, and check the slot's speed in the firmware settings."};
  }
  return std::nullopt;
}

Cause cause_of_low(const Assessment& assessment) {
  const machine::Gpu& gpu = *assessment.gpu;
  const Telemetry& telemetry = assessment.figure->telemetry;
  const Part part = assessment.gauge->part;
  if (part == Part::host_link) return slow_host_link(assessment);
  if (part == Part::sm) return slow_sm(assessment);
  if (part == Part::peer_link) {
    return {"peer-link-slow", "Some of its links to other GPUs are down or narrow, or it has fewer than they have.",
            "Compare the GPUs in `nvidia-smi nvlink -s` and `nvidia-smi topo -m`."};
  }
  if (part == Part::launch) {
    return {"launch-slow", "The host's CPUs are busy or slow, or a virtual machine adds to each call.",
            "Look for other load on the host, and at the CPU's power settings."};
  }

  if (auto cause = hardware_slowdown(telemetry)) return *cause;
  if (part == Part::memory) {
    const auto seen = telemetry.median_of(&GpuReading::memory_clock_mhz);
    if (auto cause = lowered_clock("memory", seen, gpu.max_memory_clock_mhz)) return *cause;
  }
  if (auto cause = power_cap(gpu, telemetry)) return *cause;
  if (auto cause = lowered_clock("SM", telemetry.median_of(&GpuReading::sm_clock_mhz), gpu.max_sm_clock_mhz)) {
    return *cause;
  }
  return {part == Part::memory ? "memory-slow" : "compute-slow",
          telemetry.readings.empty()
              ? "Unknown: its clocks, power and temperature could not be read."
              : "Its clocks, power and temperature were normal, so the card itself is the likely cause.",
          "Reset the GPU and check again; if it stays slow, send the run folder to its vendor."};
}

}  // namespace gpuvet::judge
