#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cli/command_spec.hpp"
#include "cli/session.hpp"
#include "suite/suite.hpp"

/// What `run`, `exec` and `benchmark run` share.
namespace gpuvet::cli {

/// Without persistence mode, the driver takes a second or two to wake each GPU.
inline constexpr Seconds suite_survey_limit{30};

struct OutputOptions {
  std::optional<std::string> output_dir;
  bool dry_run = false;
  bool gets_info = false;
};

struct ConfigOptions {
  std::optional<std::string> file;
  std::vector<std::string> overrides;
};

void add_output_options(std::vector<Option>& options, OutputOptions& output);
void add_config_options(std::vector<Option>& options, ConfigOptions& config);

struct SuiteRun {
  RunSetup setup;
  suite::Suite suite;
  /// Set for `exec`, which is one process of this rank.
  std::optional<int> exec_rank = {};
  /// Among the processes of the torchrun, mpirun or srun that started `exec`.
  std::optional<int> world_rank = {};
};

/// That of -c, else that of the suite of that name. Throws InputError.
fs::path suite_path(const ConfigOptions& config, const std::optional<std::string>& suite_name);
RunSetup setup_for(std::string command, const fs::path& suite, const ConfigOptions& config);
/// Throws InputError.
SuiteRun load_config(const Session& session, std::string command, const ConfigOptions& config,
                     const std::optional<std::string>& suite_name);

/// Shows its warnings, has its workers built, and completes its set-up.
void prepare_suite(const Console& console, Session& session, SuiteRun& run, const OutputOptions& output);

/// Plans, runs, judges and prints. Gives the exit code.
int run_suite(const Console& console, Session& session, SuiteRun run, const OutputOptions& output);

/// The last three of those steps.
int conclude(const Console& console, Session& session);

}  // namespace gpuvet::cli
