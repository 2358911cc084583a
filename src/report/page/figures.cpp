#include "report/page/figures.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "judge/figure_finding.hpp"
#include "judge/readable_unit.hpp"
#include "judge/subject.hpp"
#include "report/page/findings.hpp"
#include "report/page/readings.hpp"

namespace gpuvet::page {
namespace {

using judge::Finding;
using judge::Status;

/// A figure, or a test that has none, with the finding that stands for each part.
struct Row {
  std::string name;
  std::string key;
  std::map<std::string, Finding, NaturalOrder> parts = {};
};

std::string key_of(const Finding& finding) { return finding.check.substr(0, finding.check.find('/')); }

bool is_of_test(const Finding& finding, const std::string& key) {
  return finding.check == key || (finding.check.starts_with(key) && finding.check.ends_with("again"));
}

void put(Row& row, const Finding& finding) {
  const auto [place, is_new] = row.parts.emplace(finding.subject, finding);
  if (is_new || finding.status <= place->second.status) return;
  place->second.status = finding.status;
  place->second.code = finding.code;
  place->second.message = finding.message;
}

/// A part that hung, crashed or gave wrong answers in a figure's test has not passed there, whatever its figure.
std::vector<Row> figure_rows(const judge::Verdict& verdict) {
  std::vector<Row> rows;
  for (const Finding& finding : verdict.findings) {
    if (finding.label.empty()) continue;
    const auto row = std::ranges::find(rows, finding.label, &Row::name);
    put(row != rows.end() ? *row : rows.emplace_back(Row{finding.label, key_of(finding)}), finding);
  }
  for (Row& row : rows) {
    for (const Finding& fault : verdict.findings) {
      if (!fault.label.empty() || fault.status == Status::pass || !is_of_test(fault, row.key)) continue;
      put(row, {.status = fault.status, .code = fault.code, .message = fault.message, .subject = fault.subject});
    }
  }
  return rows;
}

/// The worst part's bar, a dot for each other part, and a mark where passing begins.
Html gauge(const Row& row, const Finding& worst) {
  if (!worst.value || (!worst.limit && !worst.expected))
    return text_cell(worst.status == Status::pass ? "" : worst.code);
  const double whole = worst.limit.value_or(1.15 * std::max(*worst.value, worst.expected.value_or(0)));
  const auto percent = [&](double value) { return whole > 0 ? std::clamp(100 * value / whole, 0.0, 100.0) : 0; };
  Html marks = html(R"(<i class="bar" style="width:{:.1f}%"></i>)", percent(*worst.value));
  for (const auto& [part, finding] : row.parts) {
    if (!finding.value || part == worst.subject) continue;
    marks += html(R"(<i class="dot" style="left:{:.1f}%" title="{}"></i>)", percent(*finding.value), part);
  }
  if (worst.expected) marks += html(R"(<i class="floor" style="left:{:.1f}%"></i>)", percent(*worst.expected));
  return html(R"(<td><div class="gauge {}">{}</div></td>)", to_string(worst.status), marks);
}

judge::ReadableUnit unit_of(const Row& row) {
  for (const auto& [part, finding] : row.parts) {
    if (finding.value && !finding.label.empty()) return judge::readable_unit(finding.unit, *finding.value);
  }
  return {1, ""};
}

/// The GPUs that a test's jobs used without being given any one.
std::set<std::string> shared_gpus(const results::NodeResults& node, const std::string& test) {
  std::set<std::string> names;
  for (const results::JobResult& result : node.jobs) {
    if (!result.job.device.empty() || test_of(result.job.key) != test) continue;
    for (const Figure& figure : result.figures) {
      if (!figure.device.empty()) names.insert(judge::subject_name(node.inventory, figure.device));
    }
  }
  return names;
}

/// For each test that has no figure's row, and each other check that a part did not pass.
void add_test_rows(std::vector<Row>& rows, const results::NodeResults& node, const judge::Verdict& verdict) {
  const auto figures = std::ssize(rows);
  for (Finding finding : verdict.findings) {
    const auto has_it = [&](const Row& row) { return is_of_test(finding, row.key); };
    const bool is_of_job =
        std::ranges::any_of(node.jobs, [&](const auto& one) { return one.job.key == finding.check; });
    if (!finding.label.empty() || (!is_of_job && finding.status < Status::warn) ||
        std::any_of(rows.begin(), rows.begin() + figures, has_it)) {
      continue;
    }
    const std::string test = test_of(finding.check);
    const auto found = std::ranges::find(rows.begin() + figures, rows.end(), test, &Row::name);
    Row& row = found != rows.end() ? *found : rows.emplace_back(Row{test, test});
    const std::set<std::string> gpus = finding.device.empty() ? shared_gpus(node, test) : std::set<std::string>{};
    if (gpus.empty()) put(row, finding);
    for (const std::string& gpu : gpus) {
      finding.subject = gpu;
      put(row, finding);
    }
  }
}

Html map_cell(const Row& row, const std::string& part) {
  const auto found = row.parts.find(part);
  if (found == row.parts.end()) return {"<td></td>"};
  const Finding& finding = found->second;
  const bool has_figure = finding.value && !finding.label.empty();
  std::string text = has_figure ? unit_of(row).number(*finding.value) : std::string(status_word(finding));
  if (has_figure && finding.status != Status::pass) text += fmt::format(" {}", status_word(finding));
  return html(R"(<td class="cell {}" title="{}">{}</td>)", to_string(finding.status), finding.message, text);
}

}  // namespace

Html limits_table(const judge::Verdict& verdict) {
  Table table{.name = "figures",
              .headings = {"Figure", "Worst part", ">Value", "Unit", ">95% interval", ">Passes at", ">Limit",
                           ">% of limit", "~", "Status"},
              .style = "limits"};
  for (const Row& row : figure_rows(verdict)) {
    const Finding& worst = std::ranges::min_element(row.parts, [](const auto& a, const auto& b) {
                             return is_worse(a.second, b.second);
                           })->second;
    const judge::ReadableUnit unit = unit_of(row);
    const auto amount = [&](std::optional<double> value) {
      return number_cell(value ? std::optional(*value * unit.scale) : std::nullopt);
    };
    const std::string interval =
        worst.interval ? unit.number(worst.interval->low) + " – " + unit.number(worst.interval->high) : "";
    const Html share = worst.value && worst.limit > 0 ? html(R"(<td class="number" data-value="{0}">{0:.1f}</td>)",
                                                             100 * *worst.value / *worst.limit)
                                                      : number_cell({});
    table.add({text_cell(row.name), text_cell(worst.subject), amount(worst.value), text_cell(unit.name),
               html(R"(<td class="number faint">{}</td>)", interval), amount(worst.expected), amount(worst.limit),
               share, gauge(row, worst), status_cell(worst)});
  }
  return table.markup();
}

Html parts_map(const results::NodeResults& node, const judge::Verdict& verdict) {
  std::vector<Row> rows = figure_rows(verdict);
  if (!rows.empty() && node.inventory.gpus.size() < 2) return {};
  add_test_rows(rows, node, verdict);

  std::set<std::string, NaturalOrder> parts;
  for (const Row& row : rows) {
    for (const auto& [part, finding] : row.parts) parts.insert(part);
  }
  Table table{.name = "parts", .headings = {"Test"}, .style = "map parts"};
  table.headings.insert(table.headings.end(), parts.begin(), parts.end());
  for (const Row& row : rows) {
    const std::string unit = unit_of(row).name;
    std::vector<Html> cells{
        html(R"(<td data-key="{}">{} <span class="faint">{}</span></td>)", row.key, row.name, unit)};
    for (const std::string& part : parts) cells.push_back(map_cell(row, part));
    table.add(cells);
  }
  return table.markup();
}

}  // namespace gpuvet::page
