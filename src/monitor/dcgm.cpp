#include "monitor/dcgm.hpp"

#include <algorithm>
#include <map>
#include <span>

#include "base/text.hpp"
#include "monitor/quantities.hpp"

namespace gpuvet::monitor {
namespace {

/// DCGM marks a missing value with a number above this, and some releases of its exporter pass that on.
constexpr double least_blank_value = 1e14;
/// A share can come out a little above the whole, since its counters are not read at one instant.
constexpr double highest_share = 1.05;
/// Far more than one machine has.
constexpr std::size_t max_gpus = 1024;

using Labels = std::map<std::string, std::string>;

/// Takes `name="value",...}` from the front of `rest`.
std::optional<Labels> take_labels(std::string_view& rest) {
  Labels labels;
  while (!(rest = trim(rest)).starts_with('}')) {
    const std::size_t equals = rest.find("=\"");
    if (equals == std::string_view::npos) return std::nullopt;
    std::size_t end = equals + 2;
    while (end < rest.size() && rest[end] != '"') end += rest[end] == '\\' ? 2 : 1;
    if (end >= rest.size()) return std::nullopt;
    labels.emplace(trim(rest.substr(0, equals)), rest.substr(equals + 2, end - equals - 2));
    rest = trim(rest.substr(end + 1));
    if (rest.starts_with(',')) rest.remove_prefix(1);
  }
  rest = trim(rest.substr(1));
  return labels;
}

void take_line(std::string_view line, Json& gpus) {
  const std::size_t brace = line.find('{');
  if (brace == std::string_view::npos) return;
  const auto activities = std::span(quantities).subspan(first_activity);
  const auto names = std::ranges::find(activities, trim(line.substr(0, brace)), &QuantityNames::series);
  if (names == activities.end()) return;
  std::string_view rest = line.substr(brace + 1);
  auto labels = take_labels(rest);
  // A MIG slice's series has its card's UUID.
  if (!labels || (*labels)["UUID"].empty() || !(*labels)["GPU_I_ID"].empty()) return;
  const auto value = parse_number(rest.substr(0, rest.find_first_of(" \t")));
  if (!value || *value < 0 || *value > (names->scale == percent ? highest_share : least_blank_value)) return;
  const double in_range = names->scale == percent ? std::min(*value, 1.0) : *value;
  if (gpus.size() < max_gpus) gpus[(*labels)["UUID"]][std::string(names->key)] = in_range / names->scale;
}

}  // namespace

Json dcgm_activity(std::string_view page) {
  Json gpus = Json::object();
  for (const std::string& line : split(page, '\n')) take_line(line, gpus);
  return gpus;
}

}  // namespace gpuvet::monitor
