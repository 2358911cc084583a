#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "protocol/events.hpp"
#include "workers/host/record.hpp"
#include "workers/host/tally.hpp"
#include "workers/sdk/usage_meter.hpp"

namespace gpuvet::host {

/// What a program's records add up to. Its memory is bounded, whatever the program writes.
class ProgramReport {
 public:
  static constexpr std::size_t max_metrics = 1000;

  /// Lines after a `stop` are ignored.
  void add_line(std::string_view line);

  bool stopped() const { return stopped_; }
  /// The latest, if any came since the last call.
  std::optional<std::string> take_progress() { return std::exchange(progress_, std::nullopt); }
  std::vector<Figure> figures() const;
  /// From the first record of one of those figures to its last.
  const sdk::LoadSpan& span_of(const std::string& metric) const { return metrics_.at(metric).span; }
  /// One for each return code: the first case, and how many followed.
  std::vector<Problem> problems() const;

 private:
  struct Metric {
    std::string unit;
    std::optional<Better> better;
    Tally tally;
    sdk::LoadSpan span;
  };
  struct Fault {
    std::string first;
    std::uint64_t count = 0;
  };

  void add(const record::Sample& sample);
  void add(const record::Progress& progress) { progress_ = progress.message; }
  void add(const record::Stop& /*stop*/) { stopped_ = true; }
  void add(const record::Failure& failure);
  void add_fault(int return_code, std::string_view what);

  std::map<std::string, Metric> metrics_;
  std::map<int, Fault> faults_;
  std::optional<std::string> progress_;
  std::uint64_t line_number_ = 0;
  bool stopped_ = false;
};

}  // namespace gpuvet::host
