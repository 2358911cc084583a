#include <unistd.h>

#include <memory>

#include "base/names.hpp"
#include "cli/commands.hpp"
#include "cli/console.hpp"
#include "judge/score/gather.hpp"
#include "judge/score/table.hpp"
#include "report/score_text.hpp"

namespace gpuvet::cli {
namespace {

struct ScoreOptions {
  std::vector<std::string> paths;
  std::vector<std::string> runs;
  std::optional<std::string> formula;
  std::optional<std::string> config;
};

int result_score(const Console& console, const ScoreOptions& options) {
  std::vector<fs::path> paths(options.paths.begin(), options.paths.end());
  paths.insert(paths.end(), options.runs.begin(), options.runs.end());
  if (paths.empty()) throw InputError("name a run folder, milabench's or gpuvet's");
  const auto formula =
      value_named<score::Formula>(options.formula.value_or("classic"), score::formula_names, "formula");
  const score::Weights weights = options.config ? score::read_weights(*options.config) : score::Weights{};

  score::Gathered gathered = score::gather(paths, formula);
  if (gathered.processes.empty() && gathered.rows.empty() && gathered.skipped.empty()) {
    throw InputError(join(gathered.problems, "\n"));
  }
  const score::Table table = score::make_table(std::move(gathered), formula, weights);
  // Not warnings, which can be turned off.
  for (const std::string& problem : table.problems) Console{}.say("error: " + problem);
  if (console.json) {
    print_json(score::to_json(table));
  } else {
    print(report::score_text(table, console.verbose, takes_colour(STDOUT_FILENO)));
  }
  // As in milabench, a high failure rate is a line of the report.
  return static_cast<int>(table.failure_rate && table.problems.empty() ? ExitCode::ok : ExitCode::incomplete);
}

}  // namespace

CommandSpec result_score_spec() {
  const auto options = std::make_shared<ScoreOptions>();
  return {.name = "score",
          .summary = "Give milabench's report and Score, for its run folders or gpuvet's",
          .options = {{"paths", "PATH", "Run folders, folders of them, or a report's table", &options->paths},
                      {"--runs", "PATH", "The same, as milabench report takes it", &options->runs},
                      {"--formula", "NAME", "classic, that of milabench v0.0.10 and the default, or current",
                       &options->formula},
                      {"-c,--config", "FILE", "A milabench config, whose weights count even for what did not run",
                       &options->config}},
          .run = [options](const Console& console) { return result_score(console, *options); }};
}

}  // namespace gpuvet::cli
