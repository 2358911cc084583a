#include "report/plugin_text.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "base/names.hpp"
#include "base/text.hpp"

namespace gpuvet::report {
namespace {

using judge::Finding;
using judge::Outcome;
using judge::Status;

constexpr std::array<std::string_view, 4> state_names{"OK", "WARNING", "CRITICAL", "UNKNOWN"};
/// Nagios 4 reads 8 KiB of a plugin's output, and would cut a figure or a line in the middle.
constexpr std::size_t most_performance_bytes = 4000;
constexpr std::size_t most_detail_bytes = 3000;
/// node-problem-detector's default max_output_length, less the dots that mark a cut.
constexpr std::size_t most_npd_bytes = 80 - 3;

std::vector<Finding> needing_attention(const judge::Verdict& verdict) {
  std::vector<Finding> findings = verdict.worst_first();
  std::erase_if(findings, [](const Finding& finding) { return finding.status < Status::warn; });
  return findings;
}

std::ptrdiff_t count_of(const judge::Verdict& verdict, Status status) {
  return std::ranges::count(verdict.findings, status, &Finding::status);
}

std::string all_is_well(const judge::Verdict& verdict) {
  const auto passed = count_of(verdict, Status::pass);
  if (passed == 0) return "nothing could be checked";
  return fmt::format("{} passed, {} unchecked", passed, count_of(verdict, Status::unchecked));
}

std::string and_more(const std::vector<Finding>& findings) {
  return findings.size() > 1 ? fmt::format(" (+{} more)", findings.size() - 1) : "";
}

std::string sentence(const Finding& finding) {
  if (finding.subject.empty()) return printable(finding.message);
  const std::string serial = finding.serial.empty() ? "" : " (serial " + finding.serial + ")";
  return printable(fmt::format("{}{}: {}", finding.subject, serial, finding.message));
}

std::string replaced(std::string text, std::string_view unwanted, char by) {
  std::ranges::replace_if(text, [&](char c) { return unwanted.find(c) != std::string_view::npos; }, by);
  return text;
}

/// A bar would start performance data.
std::string without_bars(std::string text) { return replaced(std::move(text), "|", '/'); }

std::string performance_data(const judge::Verdict& verdict) {
  std::vector<std::string> counts;
  for (const Status status : {Status::fail, Status::error, Status::warn, Status::unchecked, Status::pass}) {
    counts.push_back(fmt::format("{}={};;;0", to_string(status), count_of(verdict, status)));
  }
  std::string data = join(counts, " ");
  std::set<std::string> labels;
  for (const Finding& finding : verdict.worst_first()) {
    if (!finding.value || !std::isfinite(*finding.value)) continue;
    // Nagios knows few units, and drops a figure that has another.
    const std::string name = fmt::format("{} {} {}", finding.subject, finding.check, finding.unit);
    const std::string label = replaced(printable(trim(name)), "|='", '_');
    const std::string figure = fmt::format(" '{}'={:.6f}", label, *finding.value);
    if (data.size() + figure.size() <= most_performance_bytes && labels.insert(label).second) data += figure;
  }
  return data;
}

}  // namespace

PluginState plugin_state(Outcome outcome, bool strict) {
  if (outcome == Outcome::pass) return PluginState::ok;
  if (outcome == Outcome::incomplete) return PluginState::unknown;
  return outcome == Outcome::warn && !strict ? PluginState::warning : PluginState::critical;
}

std::string headline(const judge::Verdict& verdict) {
  const auto findings = needing_attention(verdict);
  return findings.empty() ? all_is_well(verdict) : sentence(findings.front()) + and_more(findings);
}

std::string nagios_text(const judge::Verdict& verdict, bool strict) {
  std::string details;
  const auto findings = needing_attention(verdict);
  for (std::size_t i = 0; i < findings.size(); ++i) {
    const Finding& finding = findings[i];
    std::string line = fmt::format("{} {}: {}", to_string(finding.status), printable(finding.code), sentence(finding));
    if (!finding.cause.empty()) line += " Cause: " + printable(finding.cause);
    if (!finding.action.empty()) line += " Action: " + printable(finding.action);
    if (details.size() + line.size() > most_detail_bytes) {
      details += fmt::format("{} more are not shown\n", findings.size() - i);
      break;
    }
    details += without_bars(line) + '\n';
  }
  return fmt::format("GPUVET {} - {} | {}\n{}", name_of(plugin_state(verdict.outcome(), strict), state_names),
                     without_bars(headline(verdict)), performance_data(verdict), details);
}

std::string npd_text(const judge::Verdict& verdict) {
  const auto findings = needing_attention(verdict);
  std::string what = all_is_well(verdict);
  if (!findings.empty()) {
    const Finding& worst = findings.front();
    what = worst.subject.empty()
               ? worst.message
               : fmt::format("{} {} in {}", worst.subject, worst.code, worst.check) + and_more(findings);
  }
  return printable(fmt::format("{}: {}", to_string(verdict.outcome()), what), most_npd_bytes) + '\n';
}

}  // namespace gpuvet::report
