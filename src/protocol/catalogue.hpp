#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/json.hpp"

namespace gpuvet {

/// Of catalogues, requests and events. Readers skip what they do not know, so additions do not raise it.
inline constexpr int protocol_version = 1;

enum class Better { higher, lower, neither };

enum class ParameterType {
  integer,
  number,
  text,
  flag,
  device,      ///< A GPU, by its index among those the job can see or by UUID. Held as text.
  shell_line,  ///< Text that is taken whole, where other values are split into words.
  path,        ///< Of a file or folder. Taken whole too.
};

inline bool is_taken_whole(ParameterType type) {
  return type == ParameterType::shell_line || type == ParameterType::path;
}

struct ParameterSpec {
  std::string name;
  std::string help;
  ParameterType type = ParameterType::integer;
  /// Null means unset: the benchmark decides, and `help` says how.
  Json default_value = nullptr;
  bool list = false;
  bool required = false;
  std::vector<std::string> choices = {};
  std::optional<double> minimum = {};
  std::optional<double> maximum = {};
  /// A POSIX extended regular expression that each text value must match whole.
  std::string pattern = {};
};

struct MetricSpec {
  /// Parts in angle brackets stand for any text: "<precision>_flops".
  std::string name;
  std::string unit;
  Better better = Better::higher;
  std::string summary;
};

enum class NeedKind {
  program,         ///< Found as find_wrapped_program does. The parameter `bin_dir` waives it.
  python_package,  ///< By the name that is imported.
  onnx_provider,   ///< Of ONNX Runtime: "CUDA".
};

/// Software that a benchmark needs beside its worker. Where it is missing, an `optional` entry is left out.
struct NeedSpec {
  NeedKind kind = NeedKind::program;
  /// It needs them all.
  std::vector<std::string> names;
  /// Of Python packages: completes "... needs the Python package onnx".
  std::string purpose = {};
  /// Patterns by parameter. The need is waived if these parameters have a value among them, and every value matches.
  std::map<std::string, std::string> unless = {};
};

/// How to launch a benchmark when no suite says.
enum class Launch {
  once,
  each_gpu,
  each_gpu_in_turn,
  each_gpu_joined,  ///< A rank for each GPU, as the mode torch.distributed starts them.
};

struct BenchmarkSpec {
  std::string name;
  std::string summary;
  bool needs_gpu = false;
  Launch launch = Launch::once;
  std::vector<ParameterSpec> parameters;
  std::vector<MetricSpec> metrics;
  /// As results.json has it: "micro" or "model".
  std::string type = "micro";
  std::vector<NeedSpec> needs = {};

  const ParameterSpec* find_parameter(std::string_view parameter) const;
  /// The first declared metric that `metric` fits, so declare the more specific names first.
  const MetricSpec* find_metric(std::string_view metric) const;
  std::vector<std::string> parameter_names() const;
};

/// What one worker offers.
struct Catalogue {
  std::string worker;
  /// Relative to the catalogue's folder, or absolute.
  std::string executable;
  /// Shared libraries, by soname, that the supervisor must find for it: "libcublasLt.so.13".
  std::vector<std::string> libraries;
  std::vector<BenchmarkSpec> benchmarks;
};

std::string_view to_string(Better better);
/// Throws InputError.
Better parse_better(const std::string& text);
std::string_view to_string(ParameterType type);
std::string_view to_string(NeedKind kind);

Json to_json(const ParameterSpec& parameter);
Json to_json(const BenchmarkSpec& benchmark);
Json to_json(const Catalogue& catalogue);
/// Gives each benchmark the common parameters that it does not declare. Throws InputError.
Catalogue catalogue_from_json(const Json& document);

}  // namespace gpuvet
