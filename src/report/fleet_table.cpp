#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <tuple>

#include "base/text.hpp"
#include "base/units.hpp"
#include "judge/fleet/host_names.hpp"
#include "judge/fleet/pair_rates.hpp"
#include "judge/readable_unit.hpp"
#include "report/colour.hpp"
#include "report/fleet_text.hpp"

namespace gpuvet::report {
namespace {

using judge::FleetFigure;

constexpr std::size_t most_kinds_of_node = 4;
constexpr std::size_t most_rows = 40;
constexpr std::size_t longest_name = 60;

std::string hardware_of(const results::NodeDetails& details) {
  std::map<std::string, int> models;
  for (const results::GpuDetails& gpu : details.gpus) ++models[gpu.model];
  std::vector<std::string> parts;
  parts.reserve(models.size() + 2);
  for (const auto& [name, count] : models) parts.push_back(fmt::format("{} x {}", count, name));
  if (parts.empty()) parts.emplace_back("no GPU");
  if (const auto driver = details.settings.find("driver"); driver != details.settings.end()) {
    parts.push_back("driver " + driver->second);
  }
  return join(parts, ", ");
}

std::string heading(const judge::FleetVerdict& fleet) {
  std::map<std::string, std::vector<std::string>> by_hardware;
  for (std::size_t row = 0; row < fleet.nodes.details.size(); ++row) {
    const results::NodeDetails& details = fleet.nodes.details[row];
    by_hardware[details.command.empty() ? "no results" : hardware_of(details)].push_back(
        fleet.nodes.fleet.nodes[row].name);
  }
  std::vector<std::pair<std::string, std::vector<std::string>>> kinds(by_hardware.begin(), by_hardware.end());
  std::ranges::stable_sort(kinds, std::greater{}, [](const auto& kind) { return kind.second.size(); });
  std::string text;
  for (std::size_t i = 0; i < std::min(kinds.size(), most_kinds_of_node); ++i) {
    const auto& [hardware, nodes] = kinds[i];
    text +=
        printable(fmt::format("{} ({}): {}", counted(nodes.size(), "node"), judge::some_hosts(nodes), hardware)) + '\n';
  }
  if (kinds.size() > most_kinds_of_node) {
    text += fmt::format("and {} of node\n", counted(kinds.size() - most_kinds_of_node, "more kind"));
  }
  return text + '\n';
}

std::string check_rows(const std::vector<FleetFigure>& figures, bool colour) {
  if (figures.empty()) return "";
  std::string text =
      fmt::format("{:<24}{:>6} {:<7} {:<15}{:>8}  Status   Worst\n", "Figure", "Median", "", "Range", "Of limit");
  for (const FleetFigure& figure : figures) {
    const judge::ReadableUnit unit = judge::readable_unit(figure.unit, figure.median);
    const std::string status(figure.status ? to_string(*figure.status) : "verified");
    text +=
        fmt::format("{:<24}{:>6} {:<7} {:<15}{:>8}  {}{:{}}{}\n", figure.name, unit.number(figure.median),
                    printable(unit.name, 8), unit.number(figure.range.low) + " to " + unit.number(figure.range.high),
                    figure.share_of_limit ? fmt::format("{:.1f}%", 100 * *figure.share_of_limit) : "",
                    painted(status, figure.status.value_or(judge::Status::pass), colour), "", 9 - status.size(),
                    printable(figure.worst, longest_name));
  }
  return text + '\n';
}

/// Where there are too many, each key has its share: its highest rates, which in a sweep are of the largest sizes.
std::vector<const FleetFigure*> rows_to_show(const std::vector<FleetFigure>& figures) {
  std::map<std::string_view, std::vector<const FleetFigure*>> by_key;
  for (const FleetFigure& figure : figures) by_key[figure.key].push_back(&figure);
  std::vector<std::pair<std::size_t, const FleetFigure*>> ranked;
  for (auto& [key, own] : by_key) {
    std::ranges::stable_sort(own, std::greater{}, [](const FleetFigure* one) {
      return std::tuple(one->better != Better::neither, one->better == Better::higher, one->median);
    });
    for (std::size_t rank = 0; rank < own.size(); ++rank) ranked.emplace_back(rank, own[rank]);
  }
  std::ranges::sort(ranked);
  std::vector<const FleetFigure*> rows(std::min(ranked.size(), most_rows));
  for (std::size_t i = 0; i < rows.size(); ++i) rows[i] = ranked[i].second;
  std::ranges::sort(rows);
  return rows;
}

std::string run_rows(const std::vector<FleetFigure>& figures) {
  if (figures.empty()) return "";
  const std::vector<const FleetFigure*> rows = rows_to_show(figures);
  std::size_t width = std::string_view("Figure").size();
  for (const FleetFigure* row : rows) width = std::max(width, printable(row->name, longest_name).size());
  const auto line = [&](const auto& name, const auto& value, const auto& unit, const auto& range, const auto& node) {
    return std::string(trim(fmt::format("{:<{}}  {:>8} {:<9} {:<18} {}", name, width, value, unit, range, node))) +
           '\n';
  };
  std::string text = line("Figure", "Median", "", "Range", "Slowest");
  for (const FleetFigure* row : rows) {
    const bool varies = row->range.low < row->range.high;
    const bool has_slowest = varies && row->better != Better::neither && !row->is_joined;
    text += line(printable(row->name, longest_name), format_figure(row->median), printable(row->unit, 12),
                 varies ? format_figure(row->range.low) + " to " + format_figure(row->range.high) : "",
                 has_slowest ? printable(row->worst, longest_name) : "");
  }
  if (rows.size() < figures.size()) text += "The other figures are in results-summary.jsonl.\n";
  return text + '\n';
}

std::string pair_lines(const judge::links::Scan& scan) {
  std::vector<judge::PairRates> all = judge::pair_rates(scan);
  all.resize(std::min(all.size(), most_rows));
  std::string text;
  for (const judge::PairRates& rates : all) {
    text += fmt::format("{} in {}: ", printable(rates.key, longest_name), counted(rates.pairs.size(), "pair"));
    if (!rates.usual) {
      text += "no figure\n";
      continue;
    }
    text += fmt::format("usually {} GB/s", format_figure(*rates.usual));
    if (rates.range.low < rates.range.high) {
      text += fmt::format(", from {} to {}", format_figure(rates.range.low), format_figure(rates.range.high));
    }
    text += rates.failed > 0 ? fmt::format("; {} failed\n", rates.failed) : "\n";
  }
  return text.empty() ? text : text + '\n';
}

}  // namespace

std::string fleet_table(const judge::FleetVerdict& fleet, bool is_check, bool colour) {
  return heading(fleet) + (is_check ? check_rows(fleet.figures, colour) : run_rows(fleet.figures)) +
         pair_lines(fleet.scan) + (fleet.notes.empty() ? "" : join(fleet.notes, "\n") + "\n\n");
}

}  // namespace gpuvet::report
