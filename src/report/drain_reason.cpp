#include "report/drain_reason.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.hpp"
#include "report/plugin_text.hpp"

namespace gpuvet::report {
namespace {

using judge::Finding;
using judge::Status;

constexpr std::string_view prefix = "gpuvet: ";
constexpr std::string_view faults_start = " (awaits ";
/// A reason is read in sinfo's tables.
constexpr std::size_t most_summary_bytes = 300;
/// Every GPU of a large node, in several checks. A node that is worse off than that waits for a person.
constexpr std::size_t most_faults = 64;
/// No check has this name, so nothing clears it.
constexpr const char* administrator = "administrator";
constexpr const char* all_parts = "all";

/// Reasons end up in scripts, mail and Slurm's tables, whose columns are divided by bars.
std::string limited_to(std::string text, std::string_view punctuation) {
  const auto is_unwanted = [&](char c) {
    const bool plain = (c >= '0' && c <= '9') || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z');
    return !plain && punctuation.find(c) == std::string_view::npos;
  };
  std::ranges::replace_if(text, is_unwanted, '_');
  return text;
}

std::string as_word(const std::string& text) { return limited_to(text, "-./:"); }

Fault fault_of(const Finding& finding) {
  // A second measurement has the first one's key with an annotation.
  std::string check = finding.check;
  for (const std::string_view again : {":again", "-again"}) {
    if (const auto place = check.find(again); place != std::string::npos) check.erase(place, again.size());
  }
  // The first group of a UUID tells the GPUs of one node apart.
  const bool is_uuid = finding.device.starts_with("GPU-") || finding.device.starts_with("MIG-");
  return {as_word(check), as_word(is_uuid ? finding.device.substr(4, 8) : finding.device)};
}

/// A whole command, in the place of a check. It must finish, and if there is a part, find that at work.
std::string whole(const std::string& command) { return command == "check" ? "whole-check" : "whole-health"; }

/// Some findings have no passing twin: a stalled survey, a lost GPU or a lowered power limit just stop being told.
Fault awaited_for(const Finding& finding, const std::string& command) {
  Fault fault = fault_of(finding);
  // Corruption comes and goes, so a later run that gets the right answers does not show the part to be sound.
  if (finding.code == "wrong-answer" || finding.code == "gpus-disagree") return {administrator, fault.second};
  const bool is_job = !finding.device.empty() && !finding.check.starts_with("health/");
  const bool is_count = finding.code == "gpu-count";
  if ((finding.status == Status::error && !is_job) || (finding.check == "inventory" && !is_count)) {
    fault.first = whole(command);
  }
  return fault;
}

bool is_cleared(const Fault& fault, const judge::Verdict& verdict, const std::string& command) {
  // The kernel log fails a GPU, but passes only as a whole.
  if (fault.first == "health/xid" && !fault.second.empty()) {
    return is_cleared({fault.first, ""}, verdict, command) &&
           is_cleared({whole(command), fault.second}, verdict, command);
  }
  const bool is_whole = fault.first == whole(command) || fault.first == whole("node health");
  bool passed = is_whole && fault.second.empty();
  for (const Finding& finding : verdict.findings) {
    const auto [check, part] = fault_of(finding);
    if (part != fault.second) continue;
    if (finding.status == Status::unchecked) {
      if (check == fault.first) return false;
    } else if (finding.status == Status::pass || check != "inventory") {
      // A job's fault is cleared by its figures.
      passed = passed || is_whole || check == fault.first || check.starts_with(fault.first + '/');
    }
  }
  return passed;
}

DrainReason within_limits(DrainReason reason) {
  reason.summary = limited_to(printable(reason.summary, most_summary_bytes), " -./:,;%+()");
  if (reason.faults.size() > most_faults) {
    reason.faults = {{administrator, all_parts}};
  }
  return reason;
}

}  // namespace

std::optional<DrainReason> drain_reason(const judge::Verdict& verdict, const std::string& command, DrainPolicy policy) {
  judge::Verdict causes;
  std::set<Fault> faults;
  for (const Finding& finding : verdict.findings) {
    const bool is_error = finding.status == Status::error;
    if (finding.status == Status::fail || (finding.status == Status::warn && policy.on_warning) ||
        (is_error && policy.on_incomplete)) {
      causes.findings.push_back(finding);
      faults.insert(awaited_for(finding, command));
    }
  }
  if (faults.empty() && policy.on_incomplete && verdict.outcome() == judge::Outcome::incomplete) {
    faults.emplace(whole(command), "");
  }
  if (faults.empty()) return std::nullopt;
  return within_limits({.summary = headline(causes), .faults = faults});
}

DrainReason merged(DrainReason earlier, const DrainReason& later) {
  if (std::ranges::includes(earlier.faults, later.faults) || earlier.faults.contains({administrator, all_parts})) {
    return earlier;
  }
  earlier.summary += " Also " + later.summary;
  earlier.faults.insert(later.faults.begin(), later.faults.end());
  return within_limits(std::move(earlier));
}

std::set<Fault> not_cleared(const DrainReason& reason, const judge::Verdict& verdict, const std::string& command) {
  std::set<Fault> faults = reason.faults;
  std::erase_if(faults, [&](const Fault& fault) { return is_cleared(fault, verdict, command); });
  return faults;
}

std::string to_text(const std::set<Fault>& faults) {
  std::vector<std::string> words;
  for (const auto& [check, part] : faults) {
    if (!words.empty() && words.back().starts_with(check + '@')) {
      words.back() += ',' + part;
    } else {
      words.push_back(part.empty() ? check : fmt::format("{}@{}", check, part));
    }
  }
  return join(words, " ");
}

std::string to_text(const DrainReason& reason) {
  return fmt::format("{}{}{}{})", prefix, reason.summary, faults_start, to_text(reason.faults));
}

std::optional<DrainReason> parse_drain_reason(const std::string& text) {
  const auto start = text.rfind(faults_start);
  if (!text.starts_with(prefix) || start == std::string::npos || start < prefix.size()) return std::nullopt;
  std::string words = text.substr(start + faults_start.size());
  if (!matches_whole(words, "[-A-Za-z0-9_./:@, ]+[)]")) return std::nullopt;
  words.pop_back();
  DrainReason reason{.summary = text.substr(prefix.size(), start - prefix.size())};
  for (const std::string& word : split(words, ' ')) {
    const auto at = word.find('@');
    for (const std::string& part : split(at == std::string::npos ? "" : word.substr(at + 1), ',')) {
      reason.faults.emplace(word.substr(0, at), part);
    }
  }
  return reason;
}

}  // namespace gpuvet::report
