#pragma once

#include <optional>

#include "judge/sharing/advice.hpp"
#include "judge/verdict.hpp"
#include "report/page/page.hpp"
#include "report/page/timeline.hpp"
#include "results/agreement.hpp"
#include "results/load.hpp"

namespace gpuvet::page {

/// What was made of one node's run.
struct Judgement {
  results::ComparedResults node;
  judge::Verdict verdict = {};
  /// Only a sweep has it.
  std::optional<sharing::Advice> advice = {};
};

/// What the run's events give, and never a better verdict than its verdict.json. Throws InputError.
Judgement judgement_of(const results::Run& run, const fs::path& root);

/// Adds a finding if the run's verdict.json is worse than `verdict`.
void keep_saved_outcome(judge::Verdict& verdict, const results::RunRecord& record, const fs::path& root);

/// Of one of our runs, in the folder `root`. A score is that of the whole folder.
Page run_page(const results::Run& run, const fs::path& root, const Judgement& judged, bool shows_score = true);

/// Its charts become plots of the page too. Its problems and notes are listed under them.
Section timeline_section(Page& page, const std::string& owner, const Timeline& timeline,
                         const std::string& title = "Time lines");

// How to read what both a run's page and a fleet's have.
inline constexpr const char* curves_lead = "A * in a name stands for the number that varies.";
inline constexpr const char* matrices_lead =
    "Rows are the first * of the name, and columns the second. The darker a cell, the further it is from the median "
    "link: 3%, 10%, 25%. Shading is no verdict.";

}  // namespace gpuvet::page
