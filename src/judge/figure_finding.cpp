#include "judge/figure_finding.hpp"

#include <fmt/format.h>

#include "judge/causes.hpp"
#include "judge/limits.hpp"
#include "judge/subject.hpp"

namespace gpuvet::judge {
namespace {

std::string amount(double value, const Figure& figure) { return format_figure(value) + " " + figure.unit; }

std::string message_for(const Assessment& assessment) {
  const Figure& figure = *assessment.figure;
  std::string text = fmt::format("{}: {}", assessment.gauge->label, amount(figure.value, figure));
  if (assessment.limit && assessment.gauge->part != Part::sm) {
    text += fmt::format(", {:.0f}% of its limit", 100 * figure.value / *assessment.limit);
  }
  if (assessment.floor) {
    text += fmt::format("; at {} {} passes", assessment.gauge->part == Part::launch ? "most" : "least",
                        amount(*assessment.floor, figure));
    if (assessment.limit && !assessment.expectation.measured) text += " (a loose floor: this model was never measured)";
  }
  if (assessment.siblings) text += fmt::format("; like GPUs here reach {}", amount(*assessment.siblings, figure));
  if (!assessment.floor && !assessment.siblings) text += "; the output was verified, and the speed is not judged";
  if (assessment.other != nullptr)
    text += fmt::format("; another try gave {}", amount(assessment.other->value, figure));
  return text + ".";
}

void blame(Finding& finding, Status status, const Cause& cause) {
  finding.status = status;
  finding.code = cause.code;
  finding.cause = cause.cause;
  finding.action = cause.action;
}

/// Links differ by design with their place in the machine, and launch latency is mostly the host's.
Status status_of_low(const Assessment& assessment) {
  const Part part = assessment.gauge->part;
  if (part == Part::launch || part == Part::peer_link) return Status::warn;
  return part == Part::host_link && assessment.passes_floor(*assessment.figure) ? Status::warn : Status::fail;
}

void judge_low(Finding& finding, const Assessment& assessment) {
  const Status status = status_of_low(assessment);
  // A GPU that someone else was using has not been shown to be faulty, only not been measured.
  const Status unproven = status == Status::fail ? Status::error : status;
  if (const auto users = other_users(*assessment.gpu, assessment.figure->telemetry)) {
    blame(finding, unproven, *users);
    return;
  }
  blame(finding, status, cause_of_low(assessment));
  if (assessment.other == nullptr && status == Status::fail) {
    blame(finding, unproven,
          {"unconfirmed", "It could not be measured a second time. " + finding.cause,
           "Check again, with a larger --budget."});
  }
}

}  // namespace

Finding figure_finding(const machine::Inventory& inventory, const CheckTest& test, const Assessment& assessment) {
  const Figure& figure = *assessment.figure;
  const bool is_judged = assessment.floor || assessment.siblings;
  Finding finding = finding_about(inventory, assessment.gpu != nullptr ? assessment.gpu->uuid : "", Status::pass,
                                  is_judged ? "as-expected" : "verified", test.key + "/" + figure.metric);
  finding.label = assessment.gauge->label;
  finding.value = figure.value;
  finding.unit = figure.unit;
  finding.interval = figure.interval;
  finding.lower_is_better = figure.better == Better::lower;
  finding.limit = assessment.limit;
  finding.expected = std::max(assessment.floor, assessment.sibling_floor);
  finding.message = message_for(assessment);
  if (assessment.gpu == nullptr) return finding;

  // The link's own state is proof, and needs no second measurement. Only a rate above what that state allows, which
  // means that the reading was stale or made up by a hypervisor, overrules it.
  const Telemetry& telemetry = figure.telemetry;
  const auto whole = [](std::optional<double> value) {
    return value ? std::optional(static_cast<int>(*value)) : std::nullopt;
  };
  const auto seen_rate = link_rate_gbps({.generation = whole(telemetry.max_of(&GpuReading::link_generation)),
                                         .width = whole(telemetry.max_of(&GpuReading::link_width))});
  if (const auto link = degraded_link(assessment); link && !(seen_rate && figure.value > *seen_rate)) {
    blame(finding, Status::fail, *link);
  } else if (assessment.is_suspect()) {
    judge_low(finding, assessment);
  } else if (test.essential && !assessment.floor &&
             !(assessment.gauge->part == Part::host_link && bypasses_pcie(*assessment.gpu, figure))) {
    blame(finding, Status::warn,
          {"no-limit",
           "The driver did not give the properties that this figure's limit comes from, or the GPU's architecture is "
           "unknown.",
           "Compare the figure with the datasheet."});
  }
  return finding;
}

}  // namespace gpuvet::judge
