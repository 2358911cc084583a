#include "report/prometheus.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "base/text.hpp"

namespace gpuvet::report {
namespace {

using judge::Finding;
using judge::Outcome;
using judge::Status;

struct Family {
  std::string_view name;
  std::string_view help;
  /// By their labels. A series that came twice would spoil the whole scrape.
  std::map<std::string, double> samples = {};
};

/// Starts with a comma; empty for an empty value, which Prometheus takes for no label.
std::string label(std::string_view name, std::string_view value) {
  // With no control characters left, JSON's escapes are Prometheus's. It also mends bad UTF-8.
  return value.empty() ? "" : fmt::format(",{}={}", name, dump_json(printable(value)));
}

std::string place_labels(const Finding& finding) {
  return label("check", finding.check) + label("subject", finding.subject) + label("device", finding.device) +
         label("peer", finding.peer);
}

std::string text_of(const Family& family) {
  if (family.samples.empty()) return {};
  std::string text = fmt::format("# HELP {0} {1}\n# TYPE {0} gauge\n", family.name, family.help);
  for (const auto& [labels, value] : family.samples) {
    text += fmt::format("{}{{{}}} {}\n", family.name, labels.substr(1), value);
  }
  return text;
}

}  // namespace

std::string verdict_metrics(const std::vector<DatedVerdict>& verdicts) {
  Family outcomes{"gpuvet_verdict", "1 for the verdict that was given, and 0 for the others."};
  Family severities{"gpuvet_verdict_severity", "0 pass, 1 warn, 2 incomplete, 3 fail."};
  Family times{"gpuvet_verdict_timestamp_seconds", "When the verdict was given, in seconds since 1970."};
  Family counts{"gpuvet_findings", "How many findings of the verdict have this status."};
  Family findings{"gpuvet_finding", "How many findings have these labels. Passes are left out."};
  Family values{"gpuvet_finding_value", "The figure behind a finding, in the unit of its label."};
  Family limits{"gpuvet_finding_expected", "The worst figure that passes, in the unit of its label."};

  for (const auto& [name, time, verdict] : verdicts) {
    const std::string command = label("command", name);
    for (const Outcome outcome : {Outcome::pass, Outcome::warn, Outcome::incomplete, Outcome::fail}) {
      outcomes.samples[command + label("verdict", to_string(outcome))] = outcome == verdict.outcome() ? 1 : 0;
    }
    severities.samples[command] = static_cast<int>(verdict.outcome());
    times.samples[command] = std::floor(time);
    for (const Status status : {Status::pass, Status::unchecked, Status::warn, Status::error, Status::fail}) {
      counts.samples[command + label("status", to_string(status))] =
          static_cast<double>(std::ranges::count(verdict.findings, status, &Finding::status));
    }
    for (const Finding& finding : verdict.worst_first()) {
      if (finding.status != Status::pass) {
        findings.samples[command + label("status", to_string(finding.status)) + label("code", finding.code) +
                         place_labels(finding) + label("serial", finding.serial)] += 1;
      }
      if (!finding.value || !std::isfinite(*finding.value)) continue;
      // No status or code here, so that a figure stays one series when it goes bad.
      const std::string series = command + place_labels(finding) + label("unit", finding.unit);
      const bool is_first = values.samples.emplace(series, *finding.value).second;
      if (is_first && finding.expected && std::isfinite(*finding.expected)) limits.samples[series] = *finding.expected;
    }
  }
  return text_of(outcomes) + text_of(severities) + text_of(times) + text_of(counts) + text_of(findings) +
         text_of(values) + text_of(limits);
}

}  // namespace gpuvet::report
