#pragma once

#include <algorithm>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "base/files.hpp"
#include "base/json.hpp"
#include "network/pattern.hpp"
#include "protocol/catalogue.hpp"
#include "protocol/plan.hpp"

namespace gpuvet::suite {

/// One launch of a benchmark on a node, or one for each count of a range.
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
  Launcher launcher = Launcher::local;
  /// Of a range such as `1..auto`, which ends at `proc_num`.
  std::optional<int> first_count = {};
  std::map<std::string, std::string> mca = {};
  /// Whether the ranks of several nodes work as one.
  bool spans_nodes = false;
  /// Which nodes do. None is as `all-nodes`, but leaves the metrics' names plain.
  std::optional<network::Pattern> pattern = {};
};

/// A GPU that a parameter names. Only an inventory can tell whether it exists.
struct NamedDevice {
  std::string parameter;
  std::string device;
  std::string place;
};

/// What a node must have for an entry to be planned on it.
enum class Where { anywhere, gpu, gpus, infiniband, nodes };

/// An enabled benchmark, or one model of a group, with one combination of its matrix.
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
  bool in_group = false;
  std::string type = "micro";
  bool needs_gpu = false;
  /// By the benchmark's nature, or by `distributed_impl`.
  bool joins_ranks = false;
  /// The names of the parameters that the suite set.
  std::set<std::string> given = {};
  /// All of them must hold.
  std::vector<Where> where = {};
  /// The least that each GPU must have.
  double gpu_memory_gib = 0;
  /// Whether it is left out, and does not fail, where its worker, library or program is missing.
  bool is_optional = false;
  /// Why it is planned nowhere, if the suite says so.
  std::string skip = {};

  bool needs(Where what) const { return std::ranges::count(where, what) > 0; }
};

/// `superbench.monitor`, with SuperBench's defaults.
struct MonitorSettings {
  double sample_interval_s = 1;
  double sample_duration_s = 10;
};

/// Whether it joins the ranks that it finds itself among. The network benchmarks do, though they also run alone.
inline bool takes_ranks(const Entry& entry) { return entry.joins_ranks || entry.parameters.contains("stall_timeout"); }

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
  /// A count or "auto" if missing GPUs are judged as `check` judges them, and else null.
  Json expect_gpus = nullptr;
};

/// Each override is "a.b.c=value". Throws InputError with every error found, one a line.
Suite load_suite(const fs::path& path, const std::vector<std::string>& overrides,
                 const std::vector<BenchmarkSpec>& catalogue);

/// Their names, sorted.
std::vector<std::string> built_in_suites();

/// The built-in suite of that name, else the file of that path. Throws InputError if there is neither.
fs::path find_suite(const std::string& name_or_path);

/// The benchmark of that name, or else of the name "pytorch-<name>". Throws InputError.
const BenchmarkSpec& find_benchmark(const std::string& name, const std::vector<BenchmarkSpec>& catalogue);

/// The suite of one benchmark, from the words after its name: `--parameter value ...` or `--parameter=value`.
/// Its key is the name as given. Throws InputError.
Suite single_benchmark(const std::string& name, const std::vector<std::string>& words,
                       const std::vector<BenchmarkSpec>& catalogue);

}  // namespace gpuvet::suite
