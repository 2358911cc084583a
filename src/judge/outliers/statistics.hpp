#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <vector>

#include "protocol/catalogue.hpp"

namespace gpuvet::judge::robust {

/// The two middle values, which are the same one if their number is odd.
struct Middle {
  double low;
  double high;

  double median() const { return (low + high) / 2; }
};

// These reorder `values`, of which there must be at least one.

Middle middle(std::span<float> values);
inline double median(std::span<float> values) { return middle(values).median(); }
/// The value that has `share` of the others below it.
double order_statistic(std::span<float> values, double share);
/// The standard deviation that normal deviations from zero would have, from their median size. It leaves their sizes.
double spread(std::span<float> deviations);

/// A spread is as good as a standard deviation from this share of the values (Rousseeuw and Croux, 1993).
inline constexpr double spread_efficiency = 0.37;

/// How often a reading lies far from the centre: Student's t, in units of `spread`.
class Tail {
 public:
  /// As light as a normal distribution's.
  Tail() = default;
  /// The lightest for which `chance_beyond(distance)` is `chance`.
  static Tail through(double distance, double chance);

  /// With no more degrees of freedom than these.
  Tail limited_to(double freedom) const;
  Tail heavier_of(const Tail& other) const;
  /// On one side.
  double chance_beyond(double distance) const;

 private:
  Tail(double freedom, double stretch) : freedom_(freedom), stretch_(stretch) {}

  double freedom_ = 1000;
  /// For tails that are heavier than the least freedom gives.
  double stretch_ = 1;
};

/// Of each node's worst distance, the one that `share` of the nodes reach, and at least three. Zero with fewer nodes.
double usual_maximum(std::vector<float> maxima, double share);

/// The tail that would give these worst distances, one for each node, among `readings` readings each. It is fitted
/// where `share` of the nodes are worse, so that up to so many defects play no part. Too few nodes give a heavy one.
Tail tail_of_maxima(const std::vector<float>& maxima, std::size_t readings, double share);

/// At most how likely it is that some of `readings` independent readings are together as unlikely as these are. It
/// tries the worst one, the worst two and so on, as Berk and Jones's test does.
double chance_of_worst(std::vector<double> chances, std::size_t readings);

/// What the samples of one figure show, in their own unit.
struct SampleSummary {
  double mean;
  /// Less the slowest 1%, and at least the slowest one.
  double mean_without_stalls;
  /// The mean of the slowest quarter of those.
  double slow_quarter;
};

/// None for too few samples, or if one is not above zero.
std::optional<SampleSummary> summarise(std::vector<double> samples, Better better);

}  // namespace gpuvet::judge::robust
