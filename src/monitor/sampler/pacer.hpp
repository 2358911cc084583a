#pragma once

#include <algorithm>
#include <array>
#include <optional>
#include <span>

#include "base/units.hpp"

namespace gpuvet::monitor {

/// How often one query is made. The same driver call takes 3 us on one host and 300 us on another, and holds a lock
/// that CUDA needs too, so a query that proves dear is made less often and its value is repeated in between.
struct Pace {
  Seconds least;
  Seconds most;
  /// Of one core, that the query may take before its period grows.
  double share;

  Seconds period(Seconds cost) const { return std::clamp(cost / share, least, most); }
};

namespace pace {
/// What a graph of a run is drawn for. At 10 Hz it is in every sample up to about 0.4 ms a call.
inline constexpr Pace leading{Seconds(0), Seconds(2), 0.0025};
inline constexpr Pace quick{Seconds(0), Seconds(2), 0.001};
inline constexpr Pace gradual{Seconds(1), Seconds(2), 0.001};
/// Counts of errors, and settings.
inline constexpr Pace rare{Seconds(10), Seconds(60), 0.0005};
}  // namespace pace

/// What a reader is told at each sample.
struct Occasion {
  Seconds interval;
  /// Even the queries that are not due are made.
  bool reads_everything;
};

class Pacer {
 public:
  explicit Pacer(Pace pace) : pace_(pace) {}

  /// Makes the query if this is the sample nearest to when it is due.
  template <class Query>
  void run_if_due(const Occasion& occasion, const Query& query) {
    const auto start = Clock::now();
    if (last_ && !occasion.reads_everything && start - *last_ + occasion.interval / 2 < period_) return;
    query();
    last_ = start;
    costs_.at(calls_++ % costs_.size()) = since(start);
    // The least of the last few, since a call may lose the CPU, wait while CUDA starts, or be the first of its kind.
    const auto known = std::span(costs_).first(std::min(calls_, costs_.size()));
    period_ = calls_ == 1 ? pace_.least : pace_.period(std::ranges::min(known));
  }

 private:
  Pace pace_;
  std::optional<Clock::time_point> last_;
  std::array<Seconds, 5> costs_{};
  std::size_t calls_ = 0;
  Seconds period_{0};
};

}  // namespace gpuvet::monitor
