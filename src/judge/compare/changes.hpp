#pragma once

#include <map>

#include "judge/compare/shift.hpp"

namespace gpuvet::compare {

/// Takes each metric's shifts, and then tells the real changes among them all from noise.
class Changes {
 public:
  /// `allowance` replaces the usual variation between runs.
  Changes(const Matching& matching, std::optional<double> allowance) : matching_(&matching), allowance_(allowance) {}

  /// The series of one key come together. There is at least one shift.
  void add(const Series& series, const std::vector<Shift>& shifts);
  /// Fills in `metrics` and `parts`.
  void finish(Comparison& comparison);

 private:
  struct Test {
    Change change;
    /// That of noise alone giving it.
    double chance = 1;
    /// Of a part, whose interval is worked out only if it is reported.
    Noise noise = {};
  };

  void test_parts(const Change& whole, const std::vector<Shift>& shifts, double centre, double allowance,
                  bool has_heavy_tails);
  void close_key();
  /// `count` also has the tests that are not listed.
  static void mark_real(const std::vector<Test*>& tests, std::size_t count);

  const Matching* matching_;
  std::optional<double> allowance_;
  std::vector<Test> metrics_;
  /// Only those with a small chance, of `part_tests_`.
  std::vector<Test> parts_;
  std::size_t part_tests_ = 0;

  std::string key_;
  double key_allowance_ = 0;
  /// In each of the key's speeds, with a gain above zero.
  std::map<Part, std::vector<double>> gains_;
};

}  // namespace gpuvet::compare
