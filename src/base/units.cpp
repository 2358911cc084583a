#include "base/units.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "base/error.hpp"
#include "base/text.hpp"

namespace gpuvet {

double unix_time() { return Seconds(std::chrono::system_clock::now().time_since_epoch()).count(); }

Seconds parse_duration(std::string_view text) {
  constexpr std::array<std::pair<std::string_view, double>, 6> units{
      {{"ms", 1e-3}, {"s", 1}, {"min", 60}, {"m", 60}, {"h", 3600}, {"", 1}}};
  constexpr double year = 365.0 * 24 * 3600;
  const std::string_view whole = trim(text);
  for (const auto& [suffix, seconds] : units) {
    if (!whole.ends_with(suffix)) continue;
    const auto count = parse_number(trim(whole.substr(0, whole.size() - suffix.size())));
    if (count && *count >= 0 && *count * seconds <= year) return Seconds(*count * seconds);
  }
  throw InputError(fmt::format("'{}' is not a duration; write it like 30s, 500ms, 2m or 1.5h", printable(text)));
}

std::string format_figure(double value) {
  if (value == 0 || !std::isfinite(value)) return fmt::format("{}", value == 0 ? 0.0 : value);
  const int decimals = std::clamp(3 - static_cast<int>(std::floor(std::log10(std::abs(value)))), 0, 12);
  return fmt::format("{:.{}f}", value, decimals);
}

}  // namespace gpuvet
