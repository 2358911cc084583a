#include <fmt/format.h>

#include <algorithm>
#include <memory>

#include "base/error.hpp"
#include "base/text.hpp"
#include "cli/commands.hpp"
#include "cli/rule_command.hpp"
#include "machine/memory_allowance.hpp"

namespace gpuvet::cli {
namespace {

using rules::NodeDiagnosis;
using sheets::Format;

constexpr std::size_t max_nodes_listed = 40;

struct DiagnosisOptions {
  DataOptions data;
  std::optional<std::string> rule_file;
  std::optional<std::string> baseline_file;
  std::optional<std::string> format;
  bool output_all = false;
  bool fail_on_defect = false;
};

std::string overview(const rules::Diagnosis& diagnosis, bool is_complete) {
  const auto rejected = diagnosis.rejected();
  std::string text;
  for (std::size_t i = 0; i < std::min(rejected.size(), max_nodes_listed); ++i) {
    text += fmt::format("{}: {} ({})\n", printable(rejected[i]->name, 80), printable(rejected[i]->categories, 120),
                        counted(rejected[i]->detail_count, "issue"));
  }
  if (rejected.size() > max_nodes_listed) text += fmt::format("and {} more\n", rejected.size() - max_nodes_listed);
  return text + fmt::format("{} of {} accepted, on {}{}\n", diagnosis.nodes.size() - rejected.size(),
                            counted(diagnosis.nodes.size(), "node"), counted(diagnosis.metrics.size(), "metric"),
                            is_complete ? "" : "; part of the input could not be judged");
}

Json document_of(const rules::Diagnosis& diagnosis) {
  // Printing takes up to three times as much again, in a buffer that grows by doubling.
  const machine::MemoryAllowance allowance(0.25);
  double bytes = 0;
  Json rejected = Json::array();
  for (const NodeDiagnosis* node : diagnosis.rejected()) {
    const std::string details = diagnosis.details(*node);
    bytes += static_cast<double>(details.size());
    if (!allowance.covers(bytes)) {
      throw InputError(fmt::format("the issues' details are beyond {}; leave out --json, since the file has them too",
                                   allowance.text()));
    }
    rejected.push_back({{"node", node->name},
                        {"defective", node->is_defective},
                        {"category", node->categories},
                        {"issue_num", node->detail_count},
                        {"issue_details", details}});
  }
  return {
      {"nodes", diagnosis.nodes.size()}, {"metrics", diagnosis.metrics.size()}, {"not_accepted", std::move(rejected)}};
}

int result_diagnosis(const Console& console, const DiagnosisOptions& options) {
  RuleCommand command(console, options.data);
  const sheets::ReportStyle style{
      .format = format_named(options.format, {Format::xlsx, Format::json, Format::jsonl, Format::md, Format::html}),
      .digits = command.digits(),
      .has_all_nodes = options.output_all};
  const auto rule_list = command.diagnosis_rules("--rule-file", options.rule_file);
  const rules::Baseline baseline = RuleCommand::baseline(options.baseline_file);
  const results::Fleet fleet = command.read_fleet();

  const rules::Diagnosis diagnosis = rules::diagnose(fleet, rule_list, baseline, command.warnings());
  for (const std::string& error : diagnosis.errors) command.add_problem(error);
  if (options.fail_on_defect && diagnosis.metrics.empty()) {
    command.add_problem("the rules select no metric, so no node has been shown to be sound");
  }
  Json document = console.json ? document_of(diagnosis) : Json();
  const fs::path file = sheets::write_diagnosis(command.output_folder(), fleet, diagnosis, style);
  const ExitCode code = command.finish(file, std::move(document),
                                       overview(diagnosis, fleet.problems.empty() && diagnosis.errors.empty()));
  const bool fails = options.fail_on_defect && std::ranges::any_of(diagnosis.nodes, &NodeDiagnosis::is_defective);
  return static_cast<int>(fails ? ExitCode::failed : code);
}

}  // namespace

CommandSpec result_diagnosis_spec() {
  const auto options = std::make_shared<DiagnosisOptions>();
  return {.name = "diagnosis",
          .summary = "Find the nodes that break the rules of a SuperBench rule file",
          .options = with_data_options(
              {{"-r,--rule-file", "FILE", "The diagnosis rules", &options->rule_file},
               {"-b,--baseline-file", "FILE", "What variance rules compare with", &options->baseline_file},
               {"--output-file-format", "FORMAT", "excel (the default), json, jsonl, md or html", &options->format},
               {"--output-all", "", "Write every node, with its raw values", &options->output_all},
               {"--fail-on-defect", "", "Exit with 1 if a node is defective", &options->fail_on_defect}},
              options->data),
          .run = [options](const Console& console) { return result_diagnosis(console, *options); }};
}

}  // namespace gpuvet::cli
