#pragma once

#include <string>
#include <vector>

#include "cli/console.hpp"
#include "judge/verdict.hpp"
#include "results/run_record.hpp"
#include "suite/suite.hpp"

// What a suite with weights adds to a run, on this machine or on a fleet.
namespace gpuvet::cli {

/// Puts the entries that these plans, one for each node, leave out into the options of run.json.
void record_skips(Json& options, const suite::Suite& suite, const std::vector<std::vector<Round>>& plans);
/// A line for each of those.
std::string skips_text(const Json& options);
void warn_of_skips(const Console& console, const Json& options);
/// What --dry-run --json prints, with those.
Json with_skips(Json plan, const Json& options);

/// Prints a run's last words: `text` and then the score table, or under --json the verdict with its `score`.
void print_conclusion(const Console& console, const judge::Verdict& verdict, const std::string& text,
                      const results::RunRecord& record, const fs::path& root);

}  // namespace gpuvet::cli
