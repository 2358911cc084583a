#include "report/page/packed_values.hpp"

#include <fmt/format.h>

#include <cmath>
#include <map>
#include <optional>

namespace gpuvet::page {
namespace {

constexpr int least_exponent = -15;
constexpr long codes_in_decade = 9000;

std::optional<long> code_of(double value) {
  if (value == 0) return 1;
  if (value < 1e-12 || value >= 1e16) return std::nullopt;
  const int exponent = static_cast<int>(std::floor(std::log10(value))) - 3;
  // Digits that round up to 10000 are the next decade's first code.
  const long digits = std::lround(value / std::pow(10, exponent));
  return 2 + (exponent - least_exponent) * codes_in_decade + digits - 1000;
}

void add_value(double value, std::string& letters, Json& others) {
  const auto code = code_of(value);
  if (!code) {
    const char* infinite = value > 0 ? "Infinity" : "-Infinity";
    // Json's own insertion searches all earlier keys.
    others.get_ref<Json::object_t&>().emplace_back(std::to_string(letters.size() / 3),
                                                   std::isinf(value) ? infinite : fmt::format("{:.4g}", value));
  }
  for (const int shift : {12, 6, 0}) letters += static_cast<char>('?' + ((code.value_or(0) >> shift) & 63));
}

}  // namespace

PackedValues pack_values(const results::Fleet& fleet) {
  std::string letters;
  Json masks = Json::array();
  Json metrics = Json::array();
  Json others = Json::object();
  std::map<std::string, std::size_t> mask_places;
  for (const results::FleetMetric& metric : fleet.metrics) {
    const std::size_t start = letters.size() / 3;
    std::string mask((metric.values.size() + 5) / 6, '?');
    for (std::size_t node = 0; node < metric.values.size(); ++node) {
      if (results::is_missing(metric.values[node])) continue;
      mask[node / 6] = static_cast<char>(mask[node / 6] + (1 << (node % 6)));
      add_value(metric.values[node], letters, others);
    }
    const auto [place, is_new] = mask_places.emplace(mask, masks.size());
    if (is_new) masks.push_back(mask);
    metrics.push_back({start, place->second});
  }
  return {std::move(letters),
          {{"masks", std::move(masks)}, {"metrics", std::move(metrics)}, {"others", std::move(others)}}};
}

}  // namespace gpuvet::page
