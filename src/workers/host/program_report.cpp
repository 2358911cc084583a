#include "workers/host/program_report.hpp"

#include <fmt/format.h>

#include <cmath>

#include "base/error.hpp"
#include "base/text.hpp"
#include "protocol/return_code.hpp"

namespace gpuvet::host {

void ProgramReport::add_line(std::string_view line) {
  if (stopped_) return;
  ++line_number_;
  try {
    for (const record::Record& record : record::parse(line)) {
      std::visit([this](const auto& alternative) { add(alternative); }, record);
    }
  } catch (const InputError& error) {
    constexpr std::size_t shown_bytes = 120;
    add_fault(return_code::unparsable_output,
              fmt::format("not a valid record, as {}: {}", error.what(), printable(line, shown_bytes)));
  }
}

void ProgramReport::add(const record::Sample& sample) {
  if (!std::isfinite(sample.value)) {
    add_fault(return_code::invalid_result, fmt::format("{} is NaN or infinite", sample.metric));
    return;
  }
  if (metrics_.size() == max_metrics && !metrics_.contains(sample.metric)) {
    throw InputError(fmt::format("a program may report at most {} metrics", max_metrics));
  }
  const auto now = Clock::now();
  Metric& metric =
      metrics_.try_emplace(sample.metric, Metric{.unit = sample.unit, .span = {now, now, now}}).first->second;
  if (sample.unit != metric.unit) throw InputError(fmt::format("the unit was '{}' before", metric.unit));
  if (sample.better && metric.better && sample.better != metric.better) {
    throw InputError(fmt::format("'better' was '{}' before", to_string(*metric.better)));
  }
  if (sample.better) metric.better = sample.better;
  metric.tally.add(sample.value);
  metric.span.to = now;
}

void ProgramReport::add(const record::Failure& failure) {
  add_fault(return_code::tool_failed, "the program reported an error: " + failure.message);
}

void ProgramReport::add_fault(int return_code, std::string_view what) {
  Fault& fault = faults_[return_code];
  if (fault.count++ == 0) fault.first = fmt::format("line {} on DATA_FD: {}", line_number_, what);
}

std::vector<Figure> ProgramReport::figures() const {
  std::vector<Figure> figures;
  for (const auto& [name, metric] : metrics_) {
    sdk::Measurement measurement = metric.tally.measurement();
    figures.push_back({.metric = name,
                       .value = measurement.value,
                       .unit = metric.unit,
                       .better = metric.better.value_or(Better::neither),
                       .interval = measurement.interval,
                       .samples = std::move(measurement.samples)});
  }
  return figures;
}

std::vector<Problem> ProgramReport::problems() const {
  std::vector<Problem> problems;
  for (const auto& [code, fault] : faults_) {
    const std::string others = fault.count > 1 ? fmt::format(" (and {} more)", fault.count - 1) : "";
    problems.push_back({.return_code = code, .message = fault.first + others});
  }
  return problems;
}

}  // namespace gpuvet::host
