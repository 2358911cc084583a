#include "results/fleet_builder.hpp"

#include <fmt/format.h>
#include <simdjson.h>

#include <algorithm>
#include <unordered_map>

#include "base/error.hpp"
#include "base/json.hpp"
#include "base/text.hpp"

namespace gpuvet::results {
namespace {

using Kind = FleetProblem::Kind;
using simdjson::dom::element_type;

/// 8 GB, or 25 times a fleet of 10,000 nodes with 4,000 metrics. Nodes that share no metric could ask for any amount.
constexpr double max_cells = 1e9;

/// As far as a damaged line still has it.
std::string node_in(std::string_view json) {
  constexpr std::string_view key = "\"node\"";
  const std::size_t found = json.find(key);
  if (found == std::string_view::npos) return "";
  const auto parts = split(json.substr(found + key.size(), 300), '"');
  return parts.size() > 2 && trim(parts[0]) == ":" ? parts[1] : "";
}

struct Number {
  double value;
  bool is_integer;
};

std::optional<Number> number_in(std::string_view quoted) {
  const std::string text = lower_case(trim(quoted));
  constexpr double infinity = std::numeric_limits<double>::infinity();
  if (text.empty() || text == "nan" || text == "-nan" || text == "n/a") return Number{missing, true};
  if (text == "inf" || text == "infinity") return Number{infinity, false};
  if (text == "-inf" || text == "-infinity") return Number{-infinity, false};
  const auto value = parse_number(text);
  return value ? std::optional(Number{*value, parse_integer(text).has_value()}) : std::nullopt;
}

std::optional<Number> number_in(simdjson::dom::element value) {
  switch (value.type()) {
    case element_type::DOUBLE:
      return Number{value.get_double().value_unsafe(), false};
    case element_type::INT64:
    case element_type::UINT64:
      return Number{value.get_double().value_unsafe(), true};
    case element_type::NULL_VALUE:
      return Number{missing, true};
    case element_type::STRING:
      return number_in(value.get_string().value_unsafe());
    default:
      return std::nullopt;
  }
}

}  // namespace

class FleetBuilder::Table {
 public:
  Fleet fleet;

  FleetNode* add(std::string_view json, FleetNode node) {
    simdjson::dom::object object;
    if (!parse(json, object) && !parse(quote_non_finite(json), object)) {
      const std::string named = node_in(json);
      fleet.problems.push_back({Kind::unreadable, node.place, named.empty() ? node.name : named,
                                trim(json).starts_with('[')
                                    ? "this is a JSON array; give each node's object a line of its own"
                                    : "the result is cut off, or is not a JSON object"});
      return nullptr;
    }
    if (simdjson::dom::element name; object["node"].get(name) == simdjson::SUCCESS) {
      if (name.is_string()) node.name = trim(name.get_string().value_unsafe());
      if (name.is_int64()) node.name = std::to_string(name.get_int64().value_unsafe());
    }
    if (node.name.empty()) {
      fleet.problems.push_back({Kind::unreadable, node.place, "", "the result has no \"node\" that names it"});
      return nullptr;
    }
    if (const auto [first, is_new] = places_.emplace(node.name, node.place); !is_new) {
      fleet.problems.push_back({Kind::duplicate, node.place, node.name, "it has another result at " + first->second});
    }
    add_values(object, node);
    return &fleet.nodes.emplace_back(std::move(node));
  }

 private:
  bool parse(std::string_view json, simdjson::dom::object& object) {
    return parser_.parse(json.data(), json.size()).get(object) == simdjson::SUCCESS;
  }

  void add_values(simdjson::dom::object object, const FleetNode& node) {
    const std::size_t row = fleet.nodes.size();
    bool has_value = false;
    std::optional<FleetProblem> problem;
    const auto complain = [&](Kind kind, std::string_view name, const char* what) {
      if (!problem) problem = {kind, node.place, node.name, fmt::format("'{}' {}", printable(name), what)};
    };
    next_ = 0;
    for (const auto [name, element] : object) {
      if (name == "node") continue;
      const auto number = number_in(element);
      // Text under a name without a benchmark in it is someone's label, such as a rack.
      if (!number && name.find('/') == std::string_view::npos) continue;
      if (!number) complain(Kind::bad_value, name, "is not a number");
      FleetMetric& metric = metric_named(name);
      if (metric.values.size() > row) {
        // Which of the two came first must not matter.
        complain(Kind::duplicate, name, "is given twice");
        metric.values.back() = missing;
        continue;
      }
      if (metric.values.size() < row) metric.values.resize(row, missing);
      metric.values.push_back(number ? number->value : missing);
      metric.is_integer = metric.is_integer && (!number || number->is_integer);
      has_value = has_value || !is_missing(metric.values.back());
    }
    if (!has_value && !problem) problem = {Kind::empty, node.place, node.name, "the result has no value in it"};
    if (problem) fleet.problems.push_back(*problem);
    if (static_cast<double>(row + 1) * static_cast<double>(fleet.metrics.size()) > max_cells) {
      throw InputError(fmt::format("{}: {} nodes by {} metrics are more than the {:g} values that gpuvet takes",
                                   node.place, row + 1, fleet.metrics.size(), max_cells));
    }
  }

  /// Nodes nearly always list their metrics in the same order, so the next is tried before the index.
  FleetMetric& metric_named(std::string_view name) {
    if (next_ >= fleet.metrics.size() || fleet.metrics[next_].name != name) {
      const auto [found, is_new] = columns_.emplace(name, fleet.metrics.size());
      if (is_new) fleet.metrics.push_back({found->first});
      next_ = found->second;
    }
    return fleet.metrics[next_++];
  }

  simdjson::dom::parser parser_;
  std::unordered_map<std::string, std::size_t> columns_;
  std::unordered_map<std::string, std::string> places_;
  std::size_t next_ = 0;
};

FleetBuilder::FleetBuilder() : table_(std::make_unique<Table>()) {}

FleetBuilder::~FleetBuilder() = default;

FleetNode* FleetBuilder::add(std::string_view json, FleetNode node) { return table_->add(json, std::move(node)); }

void FleetBuilder::add(FleetProblem problem) { table_->fleet.problems.push_back(std::move(problem)); }

Fleet FleetBuilder::finish() {
  Fleet fleet = std::move(table_->fleet);
  for (FleetMetric& metric : fleet.metrics) metric.values.resize(fleet.nodes.size(), missing);
  return fleet;
}

}  // namespace gpuvet::results
