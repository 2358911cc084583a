#include "report/sheets/reports.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "base/names.hpp"
#include "judge/rules/numbers.hpp"
#include "report/sheets/diagnosis_sheet.hpp"
#include "report/sheets/writers.hpp"

namespace gpuvet::sheets {
namespace {

constexpr std::array<std::string_view, 5> extensions{"xlsx", "json", "jsonl", "md", "html"};

bool any_has_marks(const auto& named) {
  return std::ranges::any_of(named, [](const auto& one) { return has_markdown_marks(one.name); });
}

Sheet raw_sheet(const results::Fleet& fleet) {
  Sheet sheet{.title = "Raw Data", .header = {"index"}, .rows = fleet.nodes.size()};
  for (const results::FleetMetric& metric : fleet.metrics) sheet.header.push_back(metric.name);
  sheet.cell = [&fleet](std::size_t row, std::size_t column) {
    if (column == 0) return text_cell(fleet.nodes[row].name);
    const double value = fleet.metrics[column - 1].values[row];
    return results::is_missing(value) ? Cell{} : Cell{Cell::Kind::number, value};
  };
  return sheet;
}

Cell summary_cell(const rules::SummaryRow& row, std::size_t column, int digits) {
  if (column < 2) return text_cell(column == 0 ? row.metric : row.statistic);
  if (row.metric.empty()) return {};
  if (row.is_integer && rules::is_whole(row.value)) return {Cell::Kind::whole, row.value};
  return {Cell::Kind::number, rules::rounded_unless_0(row.value, digits)};
}

Sheet section_sheet(const rules::SummarySection& section, int digits) {
  return {section.category,
          {"metric", "statistics", "values"},
          section.rows.size(),
          [&section, digits](std::size_t row, std::size_t column) {
            return summary_cell(section.rows[row], column, digits);
          }};
}

Sheet whole_summary_sheet(const std::vector<rules::SummarySection>& sections, int digits) {
  std::vector<std::pair<std::string_view, const rules::SummaryRow*>> rows;
  for (const rules::SummarySection& section : sections) {
    for (const rules::SummaryRow& row : section.rows) rows.emplace_back(section.category, &row);
  }
  return {"Summary",
          {"category", "metric", "statistics", "values"},
          rows.size(),
          [rows, digits](std::size_t row, std::size_t column) {
            return column == 0 ? text_cell(rows[row].first) : summary_cell(*rows[row].second, column - 1, digits);
          }};
}

}  // namespace

fs::path write_diagnosis(const fs::path& folder, const results::Fleet& fleet, const rules::Diagnosis& diagnosis,
                         const ReportStyle& style) {
  fs::path path = folder / fmt::format("diagnosis_summary.{}", name_of(style.format, extensions));
  OutputFile out(path);
  Sheet sheet = diagnosis_sheet(fleet, diagnosis, style);
  switch (style.format) {
    case Format::xlsx:
      sheet.title = "Not Accept";
      write_workbook(out, std::array{Worksheet{raw_sheet(fleet)}, Worksheet{sheet}});
      break;
    case Format::json:
      write_json(out, sheet);
      break;
    case Format::jsonl:
      write_json_lines(out, sheet);
      break;
    case Format::md:
      if (sheet.rows > 0) write_markdown(out, sheet, any_has_marks(diagnosis.nodes) || any_has_marks(fleet.metrics));
      break;
    case Format::html:
      if (sheet.rows > 0) write_html(out, sheet);
      break;
  }
  out.commit();
  return path;
}

fs::path write_summary(const fs::path& folder, const results::Fleet& fleet,
                       const std::vector<rules::SummarySection>& sections, const ReportStyle& style) {
  fs::path path = folder / fmt::format("results-summary.{}", name_of(style.format, extensions));
  OutputFile out(path);
  if (style.format == Format::xlsx) {
    write_workbook(
        out, std::array{Worksheet{raw_sheet(fleet)}, Worksheet{whole_summary_sheet(sections, style.digits), false}});
  } else if (style.format == Format::html) {
    for (const auto& section : sections) write_html(out, section_sheet(section, style.digits));
  } else {
    const bool escapes_marks = any_has_marks(fleet.metrics);
    for (const auto& section : sections) write_markdown(out, section_sheet(section, style.digits), escapes_marks);
  }
  out.commit();
  return path;
}

}  // namespace gpuvet::sheets
