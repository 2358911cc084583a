#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "protocol/catalogue.hpp"

/// The lines that the program of the benchmark `command` writes: gpuvet's own records, and milabench's.
namespace gpuvet::host::record {

struct Sample {
  std::string metric;
  /// May be NaN or infinite.
  double value = 0;
  std::string unit;
  std::optional<Better> better;
};

struct Progress {
  std::string message;
};

/// The program has measured enough, and is to be ended.
struct Stop {};

/// The program says that it has failed.
struct Failure {
  std::string message;
};

using Record = std::variant<Sample, Progress, Stop, Failure>;

/// One of milabench's lines may hold several, and a blank line or its GPU data none.
/// Throws InputError, saying why, if the line is no record.
std::vector<Record> parse(std::string_view line);

}  // namespace gpuvet::host::record
