#include "report/check_table.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <utility>

#include "base/text.hpp"
#include "judge/figure_finding.hpp"
#include "judge/readable_unit.hpp"
#include "report/colour.hpp"

namespace gpuvet::report {
namespace {

using judge::Finding;

constexpr std::size_t screen_columns = 80;

std::string heading(const machine::Inventory& inventory) {
  std::map<std::string, int> models;
  for (const auto& gpu : inventory.gpus) ++models[gpu.name];
  std::vector<std::string> parts;
  parts.reserve(models.size() + 2);
  for (const auto& [name, count] : models) parts.push_back(fmt::format("{} x {}", count, name));
  if (!inventory.driver.version.empty()) parts.push_back("driver " + inventory.driver.version);
  parts.push_back(fmt::format("{} CPU{}", inventory.host.usable_cpus, inventory.host.usable_cpus == 1 ? "" : "s"));

  std::string text;
  std::string line = printable(inventory.node, 72) + ":";
  for (const auto& part : parts) {
    const std::string piece = " " + printable(part, 72) + (&part == &parts.back() ? "" : ",");
    if (line.size() + piece.size() > screen_columns) text += std::exchange(line, " ") + "\n";
    line += piece;
  }
  return text + line + "\n";
}

/// "GPU 3" also for its MIG slices, whose names would not fit; the findings give those.
std::string short_subject(const Finding& finding) {
  return printable(finding.subject.substr(0, finding.subject.find(" MIG-")), 7);
}

/// The worst of a row's parts. A part that hung, crashed or gave wrong answers in the row's test is among them, with
/// or without a figure.
Finding worst_of(const std::vector<const Finding*>& parts, const judge::Verdict& verdict) {
  Finding worst = *std::ranges::min(parts, [](const auto* a, const auto* b) { return is_worse(*a, *b); });
  const std::string key = worst.check.substr(0, worst.check.find('/'));
  for (const Finding& fault : verdict.findings) {
    const bool is_of_test = fault.check == key || (fault.check.starts_with(key) && fault.check.ends_with("again"));
    if (!is_of_test || fault.status < judge::Status::error || fault.status <= worst.status) continue;
    const auto own = std::ranges::find(parts, fault.device, &Finding::device);
    worst =
        own != parts.end() ? **own : Finding{.device = fault.device, .subject = fault.subject, .label = worst.label};
    worst.status = fault.status;
    worst.code = fault.code;
  }
  return worst;
}

std::string row(const Finding& finding, bool names_part, bool colour) {
  const double value = finding.value.value_or(0);
  const judge::ReadableUnit unit = judge::readable_unit(finding.unit, value);
  const std::string interval =
      finding.interval ? unit.number(finding.interval->low) + " to " + unit.number(finding.interval->high) : "";
  const std::string share = finding.limit ? fmt::format("{:.1f}%", 100 * value / *finding.limit) : "";
  const std::string status = finding.code == "verified" ? "verified" : std::string(to_string(finding.status));
  const std::string worst = names_part ? fmt::format("{:{}}{}", "", 9 - status.size(), short_subject(finding)) : "";
  return fmt::format("{:<24}{:>6} {:<7} {:<15}{:>8}  {}{}\n", finding.label, finding.value ? unit.number(value) : "",
                     printable(unit.name, 8), interval, share, painted(status, finding.status, colour), worst);
}

}  // namespace

std::string check_table(const machine::Inventory& inventory, const judge::Verdict& verdict, bool colour) {
  std::vector<std::vector<const Finding*>> rows;
  for (const auto& finding : verdict.findings) {
    if (finding.label.empty()) continue;
    if (rows.empty() || rows.back().front()->label != finding.label) rows.emplace_back();
    rows.back().push_back(&finding);
  }
  std::string text = heading(inventory) + "\n";
  if (rows.empty()) return text;
  text += fmt::format("{:<24}{:>6} {:<7} {:<15}{:>8}  {}\n", "Figure", "Value", "", "95% interval", "Of limit",
                      inventory.gpus.size() > 1 ? "Status   Worst" : "Status");
  for (const auto& parts : rows) {
    const Finding worst = worst_of(parts, verdict);
    text += row(worst, inventory.gpus.size() > 1 && !worst.device.empty(), colour);
  }
  return text + "\n";
}

}  // namespace gpuvet::report
