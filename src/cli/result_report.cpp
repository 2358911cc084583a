#include <fmt/format.h>

#include <algorithm>
#include <memory>
#include <system_error>

#include "base/error.hpp"
#include "base/text.hpp"
#include "cli/commands.hpp"
#include "cli/session.hpp"
#include "report/page/report.hpp"

namespace gpuvet::cli {
namespace {

struct ReportOptions {
  std::vector<std::string> paths;
  std::optional<std::string> output_file;
  std::optional<std::string> output_dir;
  std::optional<std::string> plots;
};

void require_usable(const ReportOptions& options) {
  if (options.paths.empty()) throw InputError("name a run folder, a results-summary.jsonl or a monitor's file");
  if (options.output_file && options.output_dir) throw InputError("give --output-file or --output-dir, not both");
  for (const auto& [name, value] : {std::pair{"--output-file", options.output_file},
                                    {"--output-dir", options.output_dir},
                                    {"--plots", options.plots}}) {
    if (value && value->empty()) throw InputError(fmt::format("{} is empty", name));
  }
  if (!options.output_file) return;
  // A slip of the hand must not replace results with their report.
  const std::string ending = lower_case(fs::path(*options.output_file).extension().string());
  if (std::error_code ignored; ending != ".html" && ending != ".htm" && fs::exists(*options.output_file, ignored)) {
    throw InputError(
        fmt::format("--output-file: {} exists and is no .html file; choose another name", *options.output_file));
  }
}

fs::path page_file(const ReportOptions& options) {
  if (options.output_file) return *options.output_file;
  return (options.output_dir ? fs::path(*options.output_dir) : results::create_dated_folder()) /
         results::page_file_name;
}

std::vector<std::string> write_plots(const fs::path& folder, const std::vector<page::Plot>& plots) {
  fs::create_directories(folder);
  std::vector<std::string> files = page::file_names(plots);
  for (std::size_t index = 0; index < plots.size(); ++index) {
    files[index] = (folder / files[index]).string();
    write_by_rename(files[index], plots[index].svg.text);
  }
  return files;
}

int result_report(const Console& console, const ReportOptions& options) {
  require_usable(options);
  const page::Report report = page::make_report({options.paths.begin(), options.paths.end()},
                                                find_workers(console).benchmarks(), options.plots.has_value());
  for (const std::string& problem : report.problems) console.warn(problem);

  fs::path file;
  std::vector<std::string> plots;
  try {
    if (options.plots) plots = write_plots(*options.plots, report.page.plots);
    file = page_file(options);
    write_by_rename(file, page::document_of(report.page));
  } catch (const std::system_error& error) {
    throw InputError(fmt::format("cannot write the report: {}", error.what()));
  }

  const auto outcome = report.page.outcome;
  if (options.plots) {
    console.say(plots.empty() ? "These results have no time line and no curve to plot."
                              : fmt::format("Wrote {} to {}", page::count_text(plots.size(), "plot"), *options.plots));
  }
  if (console.json) {
    print_json({{"format", 1},
                {"verdict", outcome ? Json(to_string(*outcome)) : Json()},
                {"file", file.string()},
                {"plots", plots},
                {"problems", report.problems}});
  } else {
    if (outcome) console.say(fmt::format("Verdict: {}", to_string(*outcome)));
    print(file.string() + '\n');
  }
  return static_cast<int>(report.problems.empty() ? ExitCode::ok : ExitCode::incomplete);
}

}  // namespace

CommandSpec result_report_spec() {
  const auto options = std::make_shared<ReportOptions>();
  return {.name = "report",
          .summary = "Write one HTML page of a run, a fleet or a monitor's file",
          .options = {{"paths", "PATH", "Run folders, results-summary.jsonl files or monitor files", &options->paths},
                      {"--output-file", "FILE", "The page's file", &options->output_file},
                      {"--output-dir", "DIR", "The folder for report.html; by default outputs/<time>",
                       &options->output_dir},
                      {"--plots", "DIR", "Also write the time lines and curves here, as SVG files", &options->plots}},
          .run = [options](const Console& console) { return result_report(console, *options); }};
}

}  // namespace gpuvet::cli
