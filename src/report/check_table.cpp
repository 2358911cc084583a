#include "report/check_table.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <utility>

#include "base/text.hpp"
#include "base/units.hpp"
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

bool is_worse(const Finding& a, const Finding& b) {
  if (a.status != b.status) return a.status > b.status;
  const auto level = [](const Finding& finding) {
    const double value = finding.value.value_or(0) / finding.limit.value_or(1);
    return finding.lower_is_better ? -value : value;
  };
  return level(a) < level(b);
}

/// SuperBench's units make some figures too long or too small to take in.
std::pair<double, std::string> readable_unit(const std::string& unit, double value) {
  if (unit == "GFLOPS" && value >= 1e4) return {1e-3, "TFLOPS"};
  if (unit == "GIOPS") return {1e-3, "TIOPS"};
  if (unit == "MB/s") return {1e-3, "GB/s"};
  if (unit == "ms") return {1e3, "us"};
  return {1, printable(unit, 8)};
}

std::string row(const Finding& finding, bool names_part, bool colour) {
  const double value = finding.value.value_or(0);
  const auto [scale, unit] = readable_unit(finding.unit, value);
  const std::string interval = finding.interval ? fmt::format("{} to {}", format_figure(finding.interval->low * scale),
                                                              format_figure(finding.interval->high * scale))
                                                : "";
  const std::string share = finding.limit ? fmt::format("{:.1f}%", 100 * value / *finding.limit) : "";
  const std::string status = finding.code == "verified" ? "verified" : std::string(to_string(finding.status));
  const std::string worst = names_part ? fmt::format("{:{}}{}", "", 9 - status.size(), short_subject(finding)) : "";
  return fmt::format("{:<24}{:>6} {:<7} {:<15}{:>8}  {}{}\n", finding.label, format_figure(value * scale), unit,
                     interval, share, painted(status, finding.status, colour), worst);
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
    const Finding* worst = std::ranges::min(parts, [](const auto* a, const auto* b) { return is_worse(*a, *b); });
    text += row(*worst, inventory.gpus.size() > 1 && !worst->device.empty(), colour);
  }
  return text + "\n";
}

}  // namespace gpuvet::report
