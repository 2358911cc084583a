#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/files.hpp"
#include "base/json.hpp"
#include "protocol/catalogue.hpp"

namespace gpuvet::suite {

/// A `local` mode: one launch of a benchmark on a node.
struct Mode {
  /// None stands for `auto`: one process for each GPU.
  std::optional<int> proc_num = 1;
  bool parallel = true;
  /// This and the values of `environment` still hold {proc_rank} and {proc_num}.
  std::string prefix = {};
  /// On top of the suite's.
  std::map<std::string, std::string> environment = {};
  /// Where it was written, as "file:line".
  std::string place = {};
  /// Where its prefix or `env` sets CUDA_VISIBLE_DEVICES, if either does.
  std::string visible_devices_place = {};
};

/// A GPU that a parameter names. Only an inventory can tell whether it exists.
struct NamedDevice {
  std::string parameter;
  std::string device;
  std::string place;
};

/// An enabled benchmark, with one combination of its matrix.
struct Entry {
  std::string key;
  std::string benchmark;
  /// Typed, with defaults filled in.
  Json parameters = Json::object();
  std::vector<NamedDevice> devices = {};
  /// Never empty.
  std::vector<Mode> modes = {};
  std::optional<double> timeout_s = {};
  std::optional<double> weight = {};
};

/// `superbench.monitor`, with SuperBench's defaults.
struct MonitorSettings {
  double sample_interval_s = 1;
  double sample_duration_s = 10;
};

/// A config that has passed every check that needs no machine.
struct Suite {
  /// In the order they run; never empty.
  std::vector<Entry> entries;
  /// `superbench.env`.
  std::map<std::string, std::string> environment;
  /// Where `superbench.env` sets CUDA_VISIBLE_DEVICES, if it does.
  std::string visible_devices_place;
  /// Each starts with its place, and is safe to print.
  std::vector<std::string> warnings;
  /// The config after overrides, for sb.config.yaml. Loading it gives the same entries.
  std::string resolved_yaml;
  /// None unless it is enabled.
  std::optional<MonitorSettings> monitor = {};
};

/// Each override is "a.b.c=value". Throws InputError with every error found, one a line.
Suite load_suite(const fs::path& path, const std::vector<std::string>& overrides,
                 const std::vector<BenchmarkSpec>& catalogue);

/// The built-in suite of that name, else the file of that path. Throws InputError if there is neither.
fs::path find_suite(const std::string& name_or_path);

/// The suite of one benchmark, from the words after its name: `--parameter value ...` or `--parameter=value`.
/// Throws InputError.
Suite single_benchmark(const BenchmarkSpec& benchmark, const std::vector<std::string>& words);

}  // namespace gpuvet::suite
