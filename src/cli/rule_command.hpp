#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/error.hpp"
#include "cli/command_spec.hpp"
#include "cli/console.hpp"
#include "judge/rules/baseline.hpp"
#include "report/sheets/reports.hpp"

// What `result diagnosis`, `summary` and `generate-baseline` share.
namespace gpuvet::cli {

struct DataOptions {
  std::vector<std::string> data_files;
  std::optional<std::string> digits;
  std::optional<std::string> output_dir;
  std::optional<std::string> query;
};

/// Around the command's own.
std::vector<Option> with_data_options(std::vector<Option> own, DataOptions& options);

/// `excel` or `xlsx`, or a file's extension. The first of `allowed` is the default. Throws InputError.
sheets::Format format_named(const std::optional<std::string>& name, const std::vector<sheets::Format>& allowed);

/// One run of such a command. All but `finish` throw InputError.
class RuleCommand {
 public:
  RuleCommand(const Console& console, const DataOptions& options);

  int digits() const { return digits_; }
  rules::Warnings& warnings() { return warnings_; }

  std::vector<rules::DiagnosisRule> diagnosis_rules(std::string_view flag, const std::optional<std::string>& file);
  std::vector<rules::SummaryRule> summary_rules(std::string_view flag, const std::optional<std::string>& file);
  /// Empty without a file.
  static rules::Baseline baseline(const std::optional<std::string>& file);
  /// Shows its problems.
  results::Fleet read_fleet();
  /// Creates it, so it is for when the input has proved sound.
  fs::path output_folder() const;

  /// Shown even under --only-show-errors. It makes the whole incomplete.
  void add_problem(const std::string& problem);
  /// Shows the warnings, and prints `text` or, under --json, `document` with the rest added.
  ExitCode finish(const fs::path& file, Json document, std::string_view text) const;

 private:
  const Console& console_;
  const DataOptions& options_;
  int digits_ = 2;
  rules::Warnings warnings_;
  std::vector<std::string> problems_;
};

}  // namespace gpuvet::cli
