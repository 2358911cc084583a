#include <fmt/format.h>
#include <unistd.h>

#include <memory>
#include <set>

#include "base/text.hpp"
#include "cli/commands.hpp"
#include "cli/session.hpp"
#include "judge/compare/compare.hpp"
#include "machine/memory_allowance.hpp"
#include "report/compare_text.hpp"

namespace gpuvet::cli {
namespace {

struct CompareOptions {
  std::vector<std::string> paths;
  std::optional<std::string> limit;
  std::optional<std::string> noise;
  std::optional<std::string> ignore;
};

/// A bare 0.03 could mean 3% or 0.03%.
std::optional<double> parse_percent(std::string_view option, const std::optional<std::string>& given) {
  if (!given) return std::nullopt;
  std::string_view text = trim(*given);
  const bool has_sign = text.ends_with('%');
  if (has_sign) text.remove_suffix(1);
  const double number = parse_number(trim(text)).value_or(-1);
  if (number < 0 || number >= 100 || (!has_sign && number > 0 && number < 1)) {
    throw InputError(
        fmt::format("{} takes a percentage below 100, such as 3% or 0.5%, and not '{}'", option, printable(*given)));
  }
  return number / 100;
}

/// The tables themselves have been allowed for.
void require_room_to_compare(const compare::Side& before, const compare::Side& after) {
  constexpr double bytes_a_value = 6;
  const auto values = [](const results::Fleet& fleet) {
    return static_cast<double>(fleet.nodes.size() * fleet.metrics.size());
  };
  const machine::MemoryAllowance allowance(0.9);
  if (allowance.covers(bytes_a_value * (values(before.fleet) + values(after.fleet)))) return;
  throw InputError(
      fmt::format("comparing {} with {} would be beyond {}; allow it more, or give it fewer nodes at a time",
                  before.name, after.name, allowance.text()));
}

int result_compare(const Console& console, const CompareOptions& options) {
  if (options.paths.size() < 2) throw InputError("name the old results and then the new: compare OLD NEW ...");
  compare::Policy policy{.limit = parse_percent("--fail-on-regression", options.limit),
                         .allowance = parse_percent("--noise", options.noise),
                         .ignored = options.ignore,
                         .catalogue = find_workers(console).benchmarks()};

  const compare::Side before = compare::read_side(options.paths.front());
  std::vector<compare::Comparison> comparisons;
  for (std::size_t index = 1; index < options.paths.size(); ++index) {
    const compare::Side after = compare::read_side(options.paths[index]);
    require_room_to_compare(before, after);
    comparisons.push_back(compare::compare(before, after, policy));
  }
  std::set<std::string> told;
  std::vector<std::string> texts;
  for (const compare::Comparison& comparison : comparisons) {
    for (const std::string& problem : comparison.problems) {
      // Not warnings, which can be turned off.
      if (told.insert(problem).second) Console{}.say("error: " + problem);
    }
    if (console.json) continue;
    texts.push_back(report::compare_text(comparison, policy.limit, console.verbose, takes_colour(STDOUT_FILENO)));
  }
  if (console.json) {
    print_json(compare::to_json(comparisons, policy.limit));
  } else {
    print(join(texts, "\n"));
  }
  return static_cast<int>(compare::outcome_of(comparisons));
}

}  // namespace

CommandSpec result_compare_spec() {
  const auto options = std::make_shared<CompareOptions>();
  return {
      .name = "compare",
      .summary = "Tell what changed between old results and new, and whether it is more than noise",
      .options = {{"paths", "OLD NEW", "Each a run folder, a results file or a folder of those", &options->paths},
                  {"--fail-on-regression", "PERCENT",
                   "Exit 1 for a loss beyond this, and for what is gone or newly fails", &options->limit},
                  {"--noise", "PERCENT",
                   "How much runs differ beyond their own intervals; by default 0.5%, and 1% for the host's figures",
                   &options->noise},
                  {"--ignore", "REGEX", "Leave out the benchmarks and metrics whose whole name fits",
                   &options->ignore}},
      .run = [options](const Console& console) { return result_compare(console, *options); }};
}

}  // namespace gpuvet::cli
