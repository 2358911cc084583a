#include "results/fleet_builder.hpp"

#include <fmt/format.h>
#include <simdjson.h>

#include <algorithm>
#include <new>
#include <unordered_map>

#include "base/error.hpp"
#include "base/json.hpp"
#include "base/text.hpp"
#include "machine/memory_allowance.hpp"
#include "results/json_slips.hpp"

namespace gpuvet::results {
namespace {

using Kind = FleetProblem::Kind;
using simdjson::dom::element_type;

/// 8 GB, or 25 times a fleet of 10,000 nodes with 4,000 metrics. Nodes that share no metric could ask for any amount.
constexpr double max_cells = 1e9;
/// The rest is for the columns' spare room, and for judging.
constexpr double table_share_of_memory = 0.5;
/// Beside the values: the name, its place in the indexes, and what a judge keeps for it.
constexpr double bytes_a_node = 1000;
constexpr double bytes_a_metric = 1000;
/// A gap in a column is filled once it has no more rows than this for each value after it, or at the end. So a table
/// that is mostly gaps is refused before it takes the memory.
constexpr std::size_t gap_rows_a_value = 8;

std::string damage_of(std::string_view json, simdjson::error_code error) {
  if (error == simdjson::DEPTH_ERROR) {
    return fmt::format("its values are nested more than {} deep", simdjson::DEFAULT_MAX_DEPTH);
  }
  if (trim(json).starts_with('[')) return "this is a JSON array; give each node's object a line of its own";
  std::string_view slip = slip_in_json(json);
  if (slip.empty() && error == simdjson::UTF8_ERROR) slip = "it is not UTF-8";
  return slip.empty() ? "the result is cut off, or is not a JSON object"
                      : fmt::format("the result is not a JSON object: {}", slip);
}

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
    if (refusal_) throw InputError(*refusal_);
    simdjson::dom::object object;
    simdjson::error_code error = parse(json, object);
    if (error != simdjson::SUCCESS && error != simdjson::DEPTH_ERROR) error = parse(quote_non_finite(json), object);
    if (error != simdjson::SUCCESS) {
      const std::string named = node_in(json);
      fleet.problems.push_back(
          {Kind::unreadable, node.place, named.empty() ? node.name : named, damage_of(json, error)});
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
      fleet.problems.push_back(
          {Kind::repeated_node, node.place, node.name, "it has another result at " + first->second});
    }
    add_values(object, node);
    return &fleet.nodes.emplace_back(std::move(node));
  }

  void fill_gaps() {
    if (refusal_) throw InputError(*refusal_);
    for (std::size_t column = 0; column < after_gap_.size(); ++column) {
      fleet.metrics[column].values.reserve(fleet.nodes.size());
      fill(column, fleet.nodes.size());
    }
  }

 private:
  /// Columns all grow at once, so to double those of a large table would take twice its memory.
  void make_room(std::vector<double>& values, std::size_t size) const {
    constexpr std::size_t cells_of_small_table = 2'000'000;
    if (size <= values.capacity()) return;
    values.reserve(size + (size * fleet.metrics.size() < cells_of_small_table ? size : size / 4));
  }

  void fill(std::size_t column, std::size_t rows) {
    std::vector<double>& values = fleet.metrics[column].values;
    make_room(values, rows);
    values.resize(rows, missing);
    for (const auto& [row, value] : std::exchange(after_gap_[column], {})) values[row] = value;
  }

  /// With the row that is being added. It stays refused, since a caller may take the error for that of one node.
  void refuse_if_too_large(const std::string& place) {
    const auto nodes = static_cast<double>(fleet.nodes.size() + 1);
    const auto metrics = static_cast<double>(fleet.metrics.size());
    const double bytes = (nodes * metrics * sizeof(double)) + (nodes * bytes_a_node) + (metrics * bytes_a_metric) +
                         (2 * static_cast<double>(name_bytes_));
    if (nodes * metrics <= max_cells && allowance_.covers(bytes)) return;
    refusal_ = fmt::format("{}: {} by {} are ", place, counted(fleet.nodes.size() + 1, "node"),
                           counted(fleet.metrics.size(), "metric"));
    *refusal_ += allowance_.covers(bytes)
                     ? fmt::format("more than the {:g} values that gpuvet takes", max_cells)
                     : fmt::format("beyond {}; allow it more, or give it fewer at a time", allowance_.text());
    throw InputError(*refusal_);
  }

  simdjson::error_code parse(std::string_view json, simdjson::dom::object& object) {
    const simdjson::error_code error = parser_.parse(json.data(), json.size()).get(object);
    if (error == simdjson::MEMALLOC) throw std::bad_alloc();
    return error;
  }

  /// False if the row already has a value there. Neither is then kept, since their order must not matter.
  bool put(std::size_t column, std::size_t row, double value) {
    std::vector<double>& values = fleet.metrics[column].values;
    auto& later = after_gap_[column];
    if (later.empty() ? values.size() > row : later.back().first == row) {
      (later.empty() ? values.back() : later.back().second) = missing;
      return false;
    }
    if (values.size() == row) {
      make_room(values, row + 1);
      values.push_back(value);
      return true;
    }
    later.emplace_back(row, value);
    if (row - values.size() <= gap_rows_a_value * later.size()) fill(column, row + 1);
    return true;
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
      const std::size_t column = column_of(name, node.place);
      const double value = number ? number->value : missing;
      if (!put(column, row, value)) {
        complain(Kind::repeated_metric, name, "is given twice");
        continue;
      }
      FleetMetric& metric = fleet.metrics[column];
      metric.is_integer = metric.is_integer && (!number || number->is_integer);
      has_value = has_value || !is_missing(value);
    }
    if (!has_value && !problem) problem = {Kind::empty, node.place, node.name, "the result has no value in it"};
    if (problem) fleet.problems.push_back(*problem);
    name_bytes_ += node.name.size() + node.place.size();
    refuse_if_too_large(node.place);
  }

  /// Nodes nearly always list their metrics in the same order, so the next is tried before the index.
  std::size_t column_of(std::string_view name, const std::string& place) {
    if (next_ >= fleet.metrics.size() || fleet.metrics[next_].name != name) {
      const auto [found, is_new] = columns_.emplace(trim(name), fleet.metrics.size());
      if (is_new) {
        fleet.metrics.push_back({found->first});
        after_gap_.emplace_back();
        name_bytes_ += name.size();
        refuse_if_too_large(place);
      }
      next_ = found->second;
    }
    return next_++;
  }

  simdjson::dom::parser parser_;
  std::unordered_map<std::string, std::size_t> columns_;
  std::unordered_map<std::string, std::string> places_;
  /// For each column, the rows and values after a gap that is not yet filled.
  std::vector<std::vector<std::pair<std::size_t, double>>> after_gap_;
  std::size_t next_ = 0;
  machine::MemoryAllowance allowance_{table_share_of_memory};
  std::size_t name_bytes_ = 0;
  std::optional<std::string> refusal_;
};

FleetBuilder::FleetBuilder() : table_(std::make_unique<Table>()) {}

FleetBuilder::~FleetBuilder() = default;

FleetNode* FleetBuilder::add(std::string_view json, FleetNode node) { return table_->add(json, std::move(node)); }

void FleetBuilder::add(FleetProblem problem) { table_->fleet.problems.push_back(std::move(problem)); }

Fleet FleetBuilder::finish() {
  table_->fill_gaps();
  return std::move(table_->fleet);
}

}  // namespace gpuvet::results
