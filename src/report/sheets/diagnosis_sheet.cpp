#include "report/sheets/diagnosis_sheet.hpp"

#include <algorithm>
#include <array>
#include <memory>

#include "judge/rules/numbers.hpp"

namespace gpuvet::sheets {
namespace {

using rules::DiagnosedMetric;
using rules::NodeDiagnosis;
using Function = rules::DiagnosisRule::Function;
using Nodes = std::vector<const NodeDiagnosis*>;

constexpr std::string_view no_value = "N/A";

struct Column {
  std::string name;
  std::function<Cell(const NodeDiagnosis&)> cell;
};

std::vector<Column> verdict_columns(const rules::Diagnosis& diagnosis, const ReportStyle& style) {
  const bool is_json = style.format == Format::json;
  std::vector<Column> columns;
  if (style.has_all_nodes) {
    columns.push_back({is_json ? "diagnosis/accept" : "Accept", [](const NodeDiagnosis& node) {
                         return Cell{Cell::Kind::boolean, node.is_accepted() ? 1.0 : 0.0, {}, !node.is_accepted()};
                       }});
    columns.push_back({is_json ? "diagnosis/issue_num" : "Number Of Issues", [](const NodeDiagnosis& node) {
                         return Cell{Cell::Kind::whole, static_cast<double>(node.detail_count)};
                       }});
  }
  const auto categories = [](const NodeDiagnosis& node) {
    return text_cell(node.is_accepted() ? no_value : node.categories);
  };
  const auto details = [&diagnosis, text = std::make_shared<std::string>()](const NodeDiagnosis& node) {
    *text = diagnosis.details(node);
    return text_cell(node.is_accepted() ? no_value : *text);
  };
  columns.push_back({is_json ? "diagnosis/category" : "Category", categories});
  columns.push_back({is_json ? "diagnosis/issue_details" : "Defective Details", details});
  return columns;
}

Column metric_column(const results::Fleet& fleet, const DiagnosedMetric& judged, const Nodes& nodes,
                     const ReportStyle& style) {
  const results::FleetMetric& metric = fleet.metrics[judged.metric];
  const bool is_for_people = style.format == Format::md || style.format == Format::html;
  const bool is_set = style.has_all_nodes || judged.function != Function::none;
  const bool is_ratio = !style.has_all_nodes && judged.function == Function::variance;
  const int digits = is_for_people && (is_ratio || judged.function == Function::value) ? style.digits : 0;
  const double scale = is_ratio && is_for_people ? 100 : 1;
  const auto number = [=, &metric](const NodeDiagnosis& node) {
    const double value = node.row && is_set ? metric.values[*node.row] : results::missing;
    return rules::rounded_unless_0(is_ratio ? (value - judged.baseline) / judged.baseline * scale : value, digits);
  };

  Cell::Kind kind = Cell::Kind::number;
  if (is_ratio && (is_for_people || style.format == Format::xlsx)) {
    kind = is_for_people ? Cell::Kind::percent : Cell::Kind::ratio;
  } else if (std::ranges::all_of(nodes, [&](const NodeDiagnosis* node) {
               const double value = number(*node);
               return results::is_missing(value) || rules::is_whole(value);
             })) {
    kind = Cell::Kind::whole;
  }
  return {metric.name, [=](const NodeDiagnosis& node) {
            const double value = number(node);
            if (results::is_missing(value)) return text_cell(no_value);
            return Cell{kind, value, {}, !node.violations.empty() && node.violations[judged.metric]};
          }};
}

std::vector<DiagnosedMetric> all_metrics(const results::Fleet& fleet, const rules::Diagnosis& diagnosis) {
  std::vector<DiagnosedMetric> metrics(fleet.metrics.size());
  for (std::size_t i = 0; i < metrics.size(); ++i) metrics[i].metric = i;
  for (const DiagnosedMetric& judged : diagnosis.metrics) metrics[judged.metric] = judged;
  return metrics;
}

}  // namespace

Sheet diagnosis_sheet(const results::Fleet& fleet, const rules::Diagnosis& diagnosis, const ReportStyle& style) {
  Nodes nodes = diagnosis.rejected();
  const bool has_verdicts_last = style.has_all_nodes && nodes.empty();
  if (style.has_all_nodes) {
    nodes.clear();
    for (const NodeDiagnosis& node : diagnosis.nodes) nodes.push_back(&node);
  }

  std::vector<Column> columns{{"index", [](const NodeDiagnosis& node) { return text_cell(node.name); }}};
  std::ranges::move(verdict_columns(diagnosis, style), std::back_inserter(columns));
  const std::ptrdiff_t own = std::ssize(columns);
  for (const DiagnosedMetric& judged : style.has_all_nodes ? all_metrics(fleet, diagnosis) : diagnosis.metrics) {
    Column column = metric_column(fleet, judged, nodes, style);
    // In JSON, a metric of that name would take the place of the node's name or its verdict.
    if (std::ranges::count(columns.begin(), columns.begin() + own, column.name, &Column::name) > 0) {
      column.name.insert(0, "metric/");
    }
    columns.push_back(std::move(column));
  }
  if (has_verdicts_last) std::rotate(columns.begin() + 1, columns.begin() + own, columns.end());

  Sheet sheet{.rows = nodes.size()};
  for (const Column& column : columns) sheet.header.push_back(column.name);
  sheet.cell = [columns = std::move(columns), nodes = std::move(nodes)](std::size_t row, std::size_t column) {
    return columns[column].cell(*nodes[row]);
  };
  return sheet;
}

}  // namespace gpuvet::sheets
