#pragma once

#include <map>

#include "judge/compare/shift.hpp"

namespace gpuvet::compare {

/// A change whose status waits until all the others are known.
struct Test {
  Change change;
  /// That of noise alone giving it.
  double chance = 1;
  /// Of a part, whose interval is worked out only if it is reported.
  Noise noise = {};
};

/// Tests each part alone, in the metrics of one key.
class PartTests {
 public:
  PartTests(const Matching& matching, std::string key) : matching_(&matching), key_(std::move(key)) {}

  /// `all` is the shifts pooled, and `siblings` the noise of one shift as the benchmark's other metrics show it.
  void add(const Change& whole, const Shift& all, const std::vector<Shift>& shifts,
           const std::optional<Noise>& siblings);
  /// Appends the tests with a small chance, and returns how many tests there were in all.
  std::size_t finish(std::vector<Test>& tests);

 private:
  /// How far a part's gain is from the middle one, in the spread of them all.
  struct Score {
    Part part;
    double value = 0;
  };

  struct Suspect {
    Test test;
    Part part;
    double beyond = 0;
    /// Only the other parts show its noise.
    bool is_lone = false;
    /// Its metric in `scores_`.
    std::optional<std::size_t> scored = {};
  };

  void test_each(const Change& whole, const Shift& all, const std::vector<Shift>& shifts,
                 const std::optional<Noise>& spread, bool has_heavy_tails, std::optional<std::size_t> scored);
  void test_medians();
  double lone_freedom() const;
  double correlation(std::size_t one, std::size_t other);
  void join_agreeing(std::vector<Suspect*> losses);

  const Matching* matching_;
  std::string key_;
  double allowance_ = 0;
  std::optional<Noise> siblings_;
  std::size_t count_ = 0;
  std::vector<Suspect> suspects_;
  /// In each of the key's speeds, with a gain above zero.
  std::map<Part, std::vector<double>> gains_;
  /// For each speed with enough lone readings, in the order of the parts.
  std::vector<std::vector<Score>> scores_;
  std::map<std::pair<std::size_t, std::size_t>, double> correlations_;
};

}  // namespace gpuvet::compare
