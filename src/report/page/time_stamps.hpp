#pragma once

#include <array>
#include <optional>
#include <string_view>
#include <vector>

namespace gpuvet::page {

/// A time as a monitor wrote it, or as a spreadsheet wrote it again.
struct Stamp {
  /// In the order written; none if there is no date.
  std::optional<std::array<int, 3>> date = {};
  /// Since the start of the day; without a date, since the start of `period_s`.
  double seconds = 0;
  /// Without a date: after how long the clock starts again, or 0 for never. Excel keeps just "06:44.1" of a time.
  double period_s = 0;
};

std::optional<Stamp> parse_stamp(std::string_view text);

/// Seconds since 1970 by the stamps' own clock; NaN for a date that does not exist. Where 01/02 could be either day,
/// the reading is taken that keeps the rows closest together. Neighbours with one stamp share its time out evenly.
std::vector<double> times_of(const std::vector<Stamp>& stamps);

}  // namespace gpuvet::page
