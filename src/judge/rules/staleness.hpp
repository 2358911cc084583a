#pragma once

#include <span>

#include "judge/rules/rule_file.hpp"
#include "judge/rules/tally.hpp"

namespace gpuvet::rules {

/// Notices a baseline that most of the fleet beats by far, against which a slow node would pass.
class StalenessWatch {
 public:
  /// Of a variance rule, whose criterion tells which way is better.
  explicit StalenessWatch(const DiagnosisRule& rule);

  void look_at(std::string_view metric, std::span<const double> values, double baseline);
  void report(Warnings& warnings) const;

 private:
  const DiagnosisRule& rule_;
  /// 1 if higher is better, -1 if lower is, and 0 if the rule objects to both or to neither.
  int better_;
  Tally stale_;
};

}  // namespace gpuvet::rules
