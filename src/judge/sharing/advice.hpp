#pragma once

#include <optional>
#include <string>
#include <vector>

#include "judge/sharing/layouts.hpp"
#include "judge/sharing/ranking.hpp"
#include "judge/verdict.hpp"

namespace gpuvet::sharing {

enum class Outcome { recommended, unmet, too_large, no_target };

/// What the sweep concludes for one case.
struct Recommendation {
  Ranking ranking;
  Outcome outcome = Outcome::no_target;
  /// One line: the layout and the batch, or why there is none.
  std::string headline = {};
  /// Sentences: what it gives, how far it can be trusted, and what to try.
  std::vector<std::string> notes = {};
  /// Only if one is recommended. Its layout is then the one to create: MIG, where SM partitions stood in for it.
  std::optional<Candidate> choice = {};
  SweepLayout layout = {};
  Setup setup = {};
  /// Only if the target is unmet.
  std::optional<Measurement> nearest_miss = {};
};

/// All that is made of a sweep.
struct Advice {
  results::SweepRecord record;
  Measurements measured = {};
  /// One for each case, also without a target.
  std::vector<Recommendation> recommendations = {};
  /// That of any run, with what was left out, what does not count, and each target that is unmet as a warning.
  judge::Verdict verdict = {};
};

Advice advise(const results::SweepRecord& record, const results::ComparedResults& node, bool was_cut_short = false);

/// Whether it is the first run of a recommended point.
bool is_recommended(const Advice& advice, const Measurement& one);

/// Whether a recommendation says the same.
bool is_told_by_recommendation(const judge::Finding& finding);

std::string_view to_string(Outcome outcome);

/// sweep.json.
Json to_json(const Advice& advice);
/// sweep.csv.
std::string points_csv(const Advice& advice);

}  // namespace gpuvet::sharing
