#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>

namespace gpuvet::rules {

struct BaselineEntry {
  /// Finite.
  double value;
  /// It was written without a point, and is written back so.
  bool is_integer = false;
};

using Baseline = std::map<std::string, BaselineEntry, std::less<>>;

/// A flat JSON object of numbers, which may be in quotes; null and NaN are no entry. Throws InputError, naming `file`.
Baseline parse_baseline(std::string_view json, const std::string& file);

/// The content of baseline.json.
std::string baseline_text(const Baseline& baseline);

/// Under the metric's name; else without its rank; else, for a name with no ':', under its benchmark's.
std::optional<double> baseline_of(const Baseline& baseline, std::string_view metric);

}  // namespace gpuvet::rules
