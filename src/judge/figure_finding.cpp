#include "judge/figure_finding.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.hpp"
#include "judge/causes.hpp"
#include "judge/check_network.hpp"
#include "judge/limits.hpp"
#include "judge/readable_unit.hpp"
#include "judge/subject.hpp"

namespace gpuvet::judge {
namespace {

/// Without NVML the top clock is CUDA's, which a healthy card can pass by a little.
constexpr double beyond_belief = 1.15;
/// No PCIe link carries this much, so only a working NVLink to the CPU can have.
constexpr double beyond_pcie_gbps = 130;

/// A test can show a fault, and never that there is none, so a pass says what was covered.
std::string coverage_message(const Assessment& assessment) {
  std::string text = fmt::format("{} found no wrong value in what it covered", assessment.job->job.key);
  const auto& notes = assessment.job->notes;
  return text + (notes.empty() ? "." : ": " + join({notes.rbegin(), notes.rend()}, "; ") + ".");
}

std::string message_for(const Assessment& assessment) {
  if (assessment.gauge->part == Part::coverage) return coverage_message(assessment);
  const Figure& figure = *assessment.figure;
  const ReadableUnit unit = readable_unit(figure.unit, figure.value);
  std::string text = fmt::format("{}: {}", assessment.gauge->label, unit.amount(figure.value));
  if (assessment.limit && assessment.gauge->part != Part::sm) {
    text += fmt::format(", {:.0f}% of its limit", 100 * figure.value / *assessment.limit);
  }
  // Only the higher floor is named, since the lower does not pass.
  const bool lags_siblings = assessment.sibling_floor > std::max(assessment.floor.value_or(0), figure.value);
  if (assessment.floor && !lags_siblings) {
    text += fmt::format("; at {} {} passes", assessment.gauge->part == Part::launch ? "most" : "least",
                        unit.amount(*assessment.floor));
    if ((assessment.limit || assessment.gpu == nullptr) && !assessment.expectation.measured)
      text += " (a loose floor: this model was never measured)";
    if (!assessment.missing_library.empty()) {
      text += fmt::format(" (a loose floor: this model was measured only with {})", assessment.missing_library);
    }
  }
  if (assessment.siblings)
    text += fmt::format("; like {} here reach {}", assessment.adapter != nullptr ? "adapters" : "GPUs",
                        unit.amount(*assessment.siblings));
  if (lags_siblings) {
    text += fmt::format(", and beside them at least {} passes", unit.amount(assessment.sibling_floor.value_or(0)));
  }
  if (!assessment.is_judged()) text += "; the output was verified, and the speed is not judged";
  if (assessment.other != nullptr) text += fmt::format("; another try gave {}", unit.amount(assessment.other->value));
  return text + ".";
}

void blame(Finding& finding, Status status, const Cause& cause) {
  finding.status = status;
  finding.code = cause.code;
  finding.cause = cause.cause;
  finding.action = cause.action;
}

/// Links differ by design with their place in the machine, except those between the models that we have measured,
/// which share a board. Launch latency is mostly the host's.
Status status_of_low(const Assessment& assessment) {
  const Part part = assessment.gauge->part;
  if (part == Part::collective || part == Part::adapter) {
    return assessment.is_decisive && !assessment.passes_floor(*assessment.figure) ? Status::fail : Status::warn;
  }
  if (part == Part::launch || (part == Part::peer_link && !assessment.expectation.measured)) return Status::warn;
  return part == Part::host_link && assessment.passes_floor(*assessment.figure) ? Status::warn : Status::fail;
}

/// Any GPU that is shared holds up an all-reduce.
std::optional<Cause> users_of(const Assessment& assessment, const results::NodeResults& node) {
  if (assessment.gpu != nullptr) return possible_users(*assessment.gpu, assessment.other_processes);
  for (const machine::Gpu& gpu : node.inventory.gpus) {
    if (!is_given(assessment.job->job, gpu.uuid)) continue;
    if (auto users = users_so_far(node, gpu.uuid)) return users;
  }
  return std::nullopt;
}

void judge_low(Finding& finding, const Assessment& assessment, const results::NodeResults& node) {
  const Status status = status_of_low(assessment);
  // A GPU that someone else was using has not been shown to be faulty, only not been measured.
  const Status unproven = status == Status::fail ? Status::error : status;
  if (const auto users = users_of(assessment, node)) {
    blame(finding, unproven, *users);
    return;
  }
  blame(finding, status, assessment.gpu != nullptr ? cause_of_low(assessment) : cause_of_slow_network(assessment));
  if (assessment.other == nullptr && status == Status::fail) {
    blame(finding, unproven,
          {"unconfirmed", "It could not be measured a second time. " + finding.cause,
           "Check again, with a larger --budget."});
  }
}

/// Why a figure that is not low still does not show the part to be healthy.
std::optional<std::string> doubt_about_limit(const CheckTest& test, const Assessment& assessment) {
  if (assessment.gauge->part == Part::coverage) return std::nullopt;
  const double value = assessment.figure->value;
  const bool is_link = assessment.gauge->part == Part::host_link;
  if (!is_link && assessment.expectation.measured && assessment.limit && value > *assessment.limit * beyond_belief) {
    return "The figure is more than the hardware can do, so either it or the properties that the driver gives are "
           "wrong.";
  }
  if (!test.essential || assessment.floor || (is_link && value > beyond_pcie_gbps)) return std::nullopt;
  return "The driver did not give the properties that this figure's limit comes from, or the GPU's architecture is "
         "unknown.";
}

}  // namespace

Finding figure_finding(const results::NodeResults& node, const CheckTest& test, const Assessment& assessment) {
  const Figure& figure = *assessment.figure;
  Finding finding = finding_about(node.inventory, assessment.subject, Status::pass,
                                  assessment.is_judged() ? "as-expected" : "verified", test.key + "/" + figure.metric);
  finding.label = assessment.gauge->label;
  finding.value = figure.value;
  finding.unit = figure.unit;
  finding.interval = figure.interval;
  finding.lower_is_better = figure.better == Better::lower;
  finding.limit = assessment.limit;
  finding.expected = std::max(assessment.floor, assessment.sibling_floor);
  finding.message = message_for(assessment);
  if (assessment.gauge->part == Part::host) return finding;

  // The link's own state is proof, and needs no second measurement.
  if (const auto link = degraded_link(assessment)) {
    blame(finding, Status::fail, *link);
  } else if (assessment.is_suspect()) {
    judge_low(finding, assessment, node);
  } else if (const auto doubt = doubt_about_limit(test, assessment)) {
    blame(finding, Status::warn, {"no-limit", *doubt, "Compare the figure with the datasheet."});
  }
  return finding;
}

bool is_worse(const Finding& left, const Finding& right) {
  if (left.status != right.status) return left.status > right.status;
  const auto level = [](const Finding& finding) {
    const double value = finding.value.value_or(0) / finding.limit.value_or(1);
    return finding.lower_is_better ? -value : value;
  };
  return level(left) < level(right);
}

}  // namespace gpuvet::judge
