#pragma once

#include <map>

#include "judge/compare/parts.hpp"
#include "judge/compare/siblings.hpp"

namespace gpuvet::compare {

/// Takes each metric's shifts, and then tells the real changes among them all from noise.
class Changes {
 public:
  /// `allowance` replaces the usual variation between runs.
  Changes(const Matching& matching, std::optional<double> allowance) : matching_(&matching), allowance_(allowance) {}

  /// The series of one key come together, and last until `finish`. There is at least one shift.
  void add(const Series& series, std::vector<Shift> shifts);
  /// Fills in `metrics` and `parts`.
  void finish(Comparison& comparison);

 private:
  void test_metric(const Measured& metric, std::size_t row);
  void close_benchmark();
  /// `count` also has the tests that are not listed.
  static void mark_real(const std::vector<Test*>& tests, std::size_t count);

  const Matching* matching_;
  std::optional<double> allowance_;
  std::vector<Test> metrics_;
  /// Only those with a small chance, of `part_tests_`.
  std::vector<Test> parts_;
  std::size_t part_tests_ = 0;

  std::string benchmark_;
  std::map<std::string, PartTests> keys_;
  /// The benchmark's metrics with few parts wait for their siblings, each with its row in `metrics_`.
  std::vector<Measured> waiting_;
  std::vector<std::size_t> waiting_rows_;
};

}  // namespace gpuvet::compare
