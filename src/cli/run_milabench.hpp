#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cli/hosts.hpp"
#include "cli/suite_run.hpp"
#include "suite/milabench/drive.hpp"

// The options of `milabench run`, on `gpuvet run`.
namespace gpuvet::cli {

struct MilabenchOptions {
  milabench::Options suite;
  std::optional<std::string> base;
  std::optional<std::string> run_name;

  bool are_given() const { return suite.are_given() || base || run_name; }
};

void add_milabench_options(std::vector<Option>& options, MilabenchOptions& given);

// These throw InputError.

/// As load_config. `hosts` gains what the overrides and the system file say of nodes, where it is silent itself.
SuiteRun load_driven_config(const Console& console, const Session& session, const ConfigOptions& config,
                            const std::optional<std::string>& suite_name, const milabench::Options& options,
                            HostOptions& hosts);

/// With the folder that --base and --run-name give.
OutputOptions named_as_milabench(OutputOptions output, const MilabenchOptions& options);

}  // namespace gpuvet::cli
