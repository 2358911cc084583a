#include "judge/gpu_notices.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "judge/causes.hpp"
#include "judge/limits.hpp"
#include "judge/subject.hpp"

namespace gpuvet::judge {
namespace {

/// The better direction of its host link; zero if that was not measured.
double host_link_rate(const CheckSetup& setup, const results::NodeResults& node, const machine::Gpu& gpu) {
  double best = 0;
  for (const auto& test : check_tests()) {
    if (test.gauges.front().part != Part::host_link) continue;
    for (const auto& assessment : assess(test, setup, node)) {
      if (assessment.gpu->uuid == gpu.uuid) best = std::max(best, assessment.figure->value);
    }
  }
  return best;
}

std::optional<Cause> narrow_path(const machine::Gpu& gpu, const machine::PcieLink& link, double rate_gbps) {
  if (link.width && link.width < gpu.card_link.width && !outruns(rate_gbps, link)) {
    return Cause{"pcie-narrow", fmt::format("The slot is x{} of x{}.", *link.width, gpu.card_link.width.value_or(0)),
                 "Unless the machine is built that way, reseat the card or move it to a full-width slot."};
  }
  const machine::PcieLink& upstream = gpu.upstream_link;
  if (upstream.width && link_rate_gbps(upstream) < link_rate_gbps(link) && !outruns(rate_gbps, upstream)) {
    return Cause{"pcie-narrow",
                 fmt::format("A link between the card's PCIe switch and the CPU is x{}.", *upstream.width),
                 "Unless the machine is built that way, find the link with `lspci -vv` and reseat it."};
  }
  return std::nullopt;
}

std::optional<Cause> slow_path(const machine::Inventory& inventory, const machine::Gpu& gpu,
                               const machine::PcieLink& link, double rate_gbps) {
  if (!link.generation || outruns(rate_gbps, link)) return std::nullopt;
  if (link.generation < gpu.slot_link.generation) {
    return Cause{"pcie-slow",
                 fmt::format("A link nearer the CPU is generation {} of {}.", *link.generation,
                             gpu.slot_link.generation.value_or(0)),
                 "Unless the machine is built that way, find the link with `lspci -vv` and reseat it."};
  }
  // A host one generation older than its cards is common, and then all of them have the same.
  const bool lags_siblings = std::ranges::any_of(inventory.gpus, [&](const machine::Gpu& other) {
    return other.name == gpu.name && other.slot_link.generation > link.generation;
  });
  if (!lags_siblings && *link.generation + 1 >= gpu.card_link.generation.value_or(0)) return std::nullopt;
  return Cause{"pcie-slow",
               fmt::format("The slot is generation {}, and {} do more.", *link.generation,
                           lags_siblings ? "those of like GPUs here" : "the card can"),
               "Unless the machine is built that way, check the slot's speed in the firmware settings."};
}

}  // namespace

std::vector<Finding> gpu_notices(const CheckSetup& setup, const results::NodeResults& node, const machine::Gpu& gpu,
                                 const std::vector<Finding>& so_far) {
  std::vector<Finding> notices;
  const auto add = [&](Status status, const std::string& check, std::string message,
                       const std::optional<Cause>& cause) {
    const auto says_so = [&](const Finding& finding) {
      return finding.device == gpu.uuid && finding.code == cause->code;
    };
    if (!cause || std::ranges::any_of(so_far, says_so) || std::ranges::any_of(notices, says_so)) return;
    Finding& finding = notices.emplace_back(finding_about(node.inventory, gpu.uuid, status, cause->code, check));
    finding.message = std::move(message);
    finding.cause = cause->cause;
    finding.action = cause->action;
  };

  const char* const shared = "It was not ours alone.";
  bool has_readings = false;
  for (const auto& result : node.jobs) {
    if (result.job.device != gpu.uuid) continue;
    for (const auto& figure : result.figures) {
      has_readings = has_readings || !figure.telemetry.readings.empty();
      add(Status::warn, result.job.key, shared, other_users(gpu, figure.telemetry.other_processes));
      add(Status::warn, result.job.key, "It had to slow down to protect itself.", hardware_slowdown(figure.telemetry));
    }
    // A job that found no room or no way in has no telemetry, and then the survey's list says why.
    if (result.figures.empty()) add(Status::warn, "inventory", shared, other_users(gpu, gpu.processes));
  }
  if (!has_readings && !node.inventory.driver.nvml_problem.empty()) {
    add(Status::warn, "inventory", "Its clocks, heat and other users could not be seen.",
        Cause{"no-telemetry", node.inventory.driver.nvml_problem, "Install the driver's libnvidia-ml.so.1."});
  }
  // Bursts do not feel a power limit, and a small budget or a loose floor can leave nothing else that would.
  add(Status::warn, "inventory", "It cannot draw its full power.", lowered_power_limit(gpu));

  const Expectation expectation = expectation_for(setup.reference, gpu, setup.libraries);
  if (const double rate = host_link_rate(setup, node, gpu); rate > 0) {
    const machine::PcieLink link = expected_link(gpu, expectation, rate);
    add(Status::warn, "inventory", "Its path to the host is narrower than the card.", narrow_path(gpu, link, rate));
    add(Status::warn, "inventory", "Its path to the host is slower than the card.",
        slow_path(node.inventory, gpu, link, rate));
  }
  if (!expectation.measured) {
    add(Status::unchecked, "inventory",
        fmt::format(
            "There are no reference measurements of the {}, so its floors are loose and only gross faults fail it.",
            gpu.name),
        Cause{.code = "no-reference"});
  }
  return notices;
}

}  // namespace gpuvet::judge
