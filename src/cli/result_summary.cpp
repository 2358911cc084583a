#include <fmt/format.h>

#include <memory>

#include "base/text.hpp"
#include "cli/commands.hpp"
#include "cli/rule_command.hpp"

namespace gpuvet::cli {
namespace {

using sheets::Format;

struct SummaryOptions {
  DataOptions data;
  std::optional<std::string> rule_file;
  std::optional<std::string> format;
};

Json document_of(const results::Fleet& fleet, const std::vector<rules::SummarySection>& sections) {
  Json rows = Json::array();
  for (const rules::SummarySection& section : sections) {
    for (const rules::SummaryRow& row : section.rows) {
      if (row.metric.empty()) continue;
      rows.push_back(
          {{"category", section.category}, {"metric", row.metric}, {"statistic", row.statistic}, {"value", row.value}});
    }
  }
  return {{"nodes", fleet.nodes.size()}, {"summary", rows}};
}

int result_summary(const Console& console, const SummaryOptions& options) {
  RuleCommand command(console, options.data);
  const sheets::ReportStyle style{.format = format_named(options.format, {Format::md, Format::html, Format::xlsx}),
                                  .digits = command.digits()};
  const auto rule_list = command.summary_rules("--rule-file", options.rule_file);
  const results::Fleet fleet = command.read_fleet();

  const auto sections = rules::summarize(fleet, rule_list, command.warnings());
  const fs::path file = sheets::write_summary(command.output_folder(), fleet, sections, style);
  return static_cast<int>(command.finish(
      file, console.json ? document_of(fleet, sections) : Json(),
      fmt::format("Summary of {} in {}\n", counted(fleet.nodes.size(), "node"), counted(sections.size(), "section"))));
}

}  // namespace

CommandSpec result_summary_spec() {
  const auto options = std::make_shared<SummaryOptions>();
  return {.name = "summary",
          .summary = "Give statistics over all nodes, by a SuperBench rule file",
          .options = with_data_options(
              {{"-r,--rule-file", "FILE", "The summary rules", &options->rule_file},
               {"--output-file-format", "FORMAT", "md (the default), html or excel", &options->format}},
              options->data),
          .run = [options](const Console& console) { return result_summary(console, *options); }};
}

}  // namespace gpuvet::cli
