#include "cli/run_score.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>

#include "base/text.hpp"
#include "judge/score/table.hpp"
#include "report/score_text.hpp"
#include "suite/skips.hpp"

namespace gpuvet::cli {
namespace {

std::vector<std::string> skip_lines(const Json& options) {
  std::vector<std::string> lines;
  for (const results::Skip& skip : results::skips_in({.options = options})) {
    lines.push_back(printable(fmt::format("{}: skipped, as {}", skip.key, skip.reason)));
  }
  return lines;
}

}  // namespace

void record_skips(Json& options, const suite::Suite& suite, const std::vector<std::vector<Round>>& plans) {
  if (std::ranges::none_of(suite.entries, [](const suite::Entry& entry) { return entry.weight.has_value(); })) return;
  options["skipped"] = results::to_json(suite::skips_of(suite, plans));
}

std::string skips_text(const Json& options) {
  std::string text;
  for (const std::string& line : skip_lines(options)) text += line + '\n';
  return text;
}

void warn_of_skips(const Console& console, const Json& options) {
  for (const std::string& line : skip_lines(options)) console.warn(line);
}

Json with_skips(Json plan, const Json& options) {
  if (options.contains("skipped")) plan["skipped"] = options.at("skipped");
  return plan;
}

void print_conclusion(const Console& console, const judge::Verdict& verdict, const std::string& text,
                      const results::RunRecord& record, const fs::path& root) {
  // The jobs that a signal kept from running would count as failed.
  const bool is_whole = record.state == results::RunState::complete;
  const auto table = is_whole ? score::table_of_run(record, root) : std::nullopt;
  if (console.json) {
    Json document = to_json(verdict);
    if (table) document["score"] = score::to_json(*table);
    print_json(document);
  } else {
    print(table ? text + '\n' + report::score_text(*table, console.verbose, takes_colour(STDOUT_FILENO)) : text);
  }
  if (!table) return;
  for (const std::string& problem : table->problems) console.warn("the Score is incomplete: " + problem);
}

}  // namespace gpuvet::cli
