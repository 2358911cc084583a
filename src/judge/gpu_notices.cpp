#include "judge/gpu_notices.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "judge/causes.hpp"
#include "judge/limits.hpp"
#include "judge/subject.hpp"

namespace gpuvet::judge {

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
      add(Status::warn, result.job.key, shared, other_users(gpu, figure.telemetry));
      add(Status::warn, result.job.key, "It had to slow down to protect itself.", hardware_slowdown(figure.telemetry));
    }
    // A job that found no room or no way in has no telemetry, and then the survey's list says why.
    if (result.figures.empty())
      add(Status::warn, "inventory", shared, other_users(gpu, {.other_processes = gpu.processes}));
  }
  if (!has_readings && !node.inventory.driver.nvml_problem.empty()) {
    add(Status::warn, "inventory", "Its clocks, heat and other users could not be seen.",
        Cause{"no-telemetry", node.inventory.driver.nvml_problem, "Install the driver's libnvidia-ml.so.1."});
  }

  const Expectation expectation = expectation_for(setup.reference, gpu, setup.libraries);
  const machine::PcieLink link = expected_link(gpu, expectation);
  if (link.width && link.width < gpu.card_link.width) {
    add(Status::warn, "inventory", "Its host link was judged against its slot, which is narrower than the card.",
        Cause{"pcie-narrow", fmt::format("The slot is x{} of x{}.", *link.width, gpu.card_link.width.value_or(0)),
              "Unless the machine is built that way, reseat the card or move it to a full-width slot."});
  }
  if (link.generation && link.generation < gpu.slot_link.generation) {
    add(Status::warn, "inventory", "Its host link was judged against a slower link nearer the CPU.",
        Cause{"pcie-slow",
              fmt::format("That link is generation {} of {}.", *link.generation, gpu.slot_link.generation.value_or(0)),
              "Unless the machine is built that way, find the link with `lspci -vv` and reseat it."});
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
