#include <fmt/format.h>

#include <memory>

#include "base/text.hpp"
#include "cli/commands.hpp"
#include "cli/rule_command.hpp"
#include "judge/rules/generation.hpp"

namespace gpuvet::cli {
namespace {

struct BaselineOptions {
  DataOptions data;
  std::optional<std::string> summary_rule_file;
  std::optional<std::string> diagnosis_rule_file;
  std::optional<std::string> baseline_file;
};

Json document_of(const results::Fleet& fleet, const rules::Baseline& baseline) {
  Json::object_t entries;
  // The names are distinct, and looking each up would take quadratic time.
  for (const auto& [name, entry] : baseline) entries.emplace_back(name, entry.value);
  return {{"nodes", fleet.nodes.size()}, {"baseline", entries}};
}

int result_generate_baseline(const Console& console, const BaselineOptions& options) {
  RuleCommand command(console, options.data);
  rules::BaselineRecipe recipe{.summary_rules = command.summary_rules("--summary-rule-file", options.summary_rule_file),
                               .previous = RuleCommand::baseline(options.baseline_file),
                               .digits = command.digits()};
  if (options.diagnosis_rule_file) {
    recipe.diagnosis_rules = command.diagnosis_rules("--diagnosis-rule-file", options.diagnosis_rule_file);
  }
  const results::Fleet fleet = command.read_fleet();

  const rules::Baseline baseline = rules::generate_baseline(fleet, recipe, command.warnings());
  const fs::path file = command.output_folder() / "baseline.json";
  write_by_rename(file, rules::baseline_text(baseline));
  return static_cast<int>(command.finish(file, console.json ? document_of(fleet, baseline) : Json(),
                                         fmt::format("Baseline of {} from {}\n", counted(baseline.size(), "metric"),
                                                     counted(fleet.nodes.size(), "node"))));
}

}  // namespace

CommandSpec result_generate_baseline_spec() {
  const auto options = std::make_shared<BaselineOptions>();
  return {
      .name = "generate-baseline",
      .summary = "Make a baseline for diagnosis from the nodes' own results",
      .options = with_data_options(
          {{"-sr,--summary-rule-file", "FILE", "Rules that choose and pool the metrics", &options->summary_rule_file},
           {"-dr,--diagnosis-rule-file", "FILE", "Leave out the values that break these rules",
            &options->diagnosis_rule_file},
           {"-b,--baseline-file", "FILE", "An earlier baseline, whose entries are kept", &options->baseline_file}},
          options->data),
      .run = [options](const Console& console) { return result_generate_baseline(console, *options); }};
}

}  // namespace gpuvet::cli
