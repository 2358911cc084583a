#include "report/verdict_text.hpp"

#include <fmt/format.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <optional>

#include "base/text.hpp"
#include "report/colour.hpp"

namespace gpuvet::report {
namespace {

using judge::Finding;
using judge::Outcome;
using judge::Status;

constexpr std::size_t max_text_bytes = 1000;
/// Narrower than this, the indents would take most of a line.
constexpr std::size_t least_folded_columns = 60;

/// Findings that differ only in their part.
using Group = std::vector<Finding>;

std::vector<Group> grouped(const std::vector<Finding>& findings) {
  std::vector<Group> groups;
  for (const auto& finding : findings) {
    if (finding.status == Status::pass) continue;
    const auto same = std::ranges::find_if(groups, [&](const Group& group) {
      const Finding& first = group.front();
      return first.status == finding.status && first.message == finding.message && first.cause == finding.cause &&
             first.action == finding.action;
    });
    (same == groups.end() ? groups.emplace_back() : *same).push_back(finding);
  }
  return groups;
}

std::string subjects_of(const Group& group) {
  const Finding& first = group.front();
  if (group.size() == 1 && !first.serial.empty() && first.status != Status::unchecked) {
    return fmt::format("{} (serial {})", first.subject, first.serial);
  }
  std::vector<std::string> subjects;
  for (const auto& finding : group) {
    if (std::ranges::find(subjects, finding.subject) == subjects.end()) subjects.push_back(finding.subject);
  }
  return join(subjects, ", ");
}

/// A small budget leaves many tests out for one reason, and they would push the table off the screen.
std::vector<Group> with_omissions_joined(std::vector<Group> groups) {
  std::vector<Group> joined;
  for (Group& group : groups) {
    const Finding& first = group.front();
    const auto same = std::ranges::find_if(joined, [&](const Group& other) {
      return first.code == "left-out" && other.front().code == first.code && other.front().cause == first.cause &&
             subjects_of(other) == subjects_of(group);
    });
    if (same == joined.end()) {
      joined.push_back(std::move(group));
    } else {
      same->front().check += ", " + first.check;
      same->front().message = same->front().check + " were left out.";
    }
  }
  return joined;
}

/// Of the terminal on standard output; none for a file or a pipe, whose readers want a finding on one line.
std::optional<std::size_t> columns_to_fold_at() {
  winsize size{};
  if (::ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) != 0 || size.ws_col < least_folded_columns) return std::nullopt;
  return size.ws_col;
}

/// Breaks at spaces a text that starts `indent` columns in, and ends its last line.
std::string folded_finding(const std::string& text, std::size_t indent, std::optional<std::size_t> columns) {
  // A command to copy stays whole.
  if (!columns || text.find(" --") != std::string::npos) return text + '\n';
  std::string folded;
  std::size_t used = indent;
  for (const std::string& word : split(text, ' ')) {
    if (used > indent) {
      const bool fits = used + 1 + word.size() < *columns;
      folded += fits ? " " : '\n' + std::string(indent, ' ');
      used = fits ? used + 1 : indent;
    }
    folded += word;
    used += word.size();
  }
  return folded + '\n';
}

std::string group_text(const Group& group, bool colour) {
  constexpr std::size_t message_indent = 10;
  constexpr std::size_t advice_indent = 18;
  const Finding& first = group.front();
  const auto columns = columns_to_fold_at();
  const auto advice = [&](std::string_view label, const std::string& text) {
    if (text.empty()) return std::string();
    return fmt::format("{:10}{:<8}{}", "", label,
                       folded_finding(printable(text, max_text_bytes), advice_indent, columns));
  };
  const std::string message =
      printable(subjects_of(group), max_text_bytes) + ": " + printable(first.message, max_text_bytes);
  return painted(fmt::format("{:<9}", to_string(first.status)), first.status, colour) + ' ' +
         folded_finding(message, message_indent, columns) + advice("Cause:", first.cause) +
         advice("Action:", first.action);
}

Status status_for(Outcome outcome) {
  if (outcome == Outcome::fail) return Status::fail;
  if (outcome == Outcome::incomplete) return Status::error;
  return outcome == Outcome::warn ? Status::warn : Status::pass;
}

}  // namespace

std::string finding_lines(const judge::Verdict& verdict, bool colour) {
  std::string text;
  for (const auto& group : with_omissions_joined(grouped(verdict.worst_first()))) text += group_text(group, colour);
  return text.empty() ? text : text + "\n";
}

std::string outcome_word(Outcome outcome, bool colour) {
  return painted(to_string(outcome), status_for(outcome), colour);
}

std::string findings_text(const judge::Verdict& verdict, bool colour) {
  return finding_lines(verdict, colour) + fmt::format("Verdict: {}\n", outcome_word(verdict.outcome(), colour));
}

}  // namespace gpuvet::report
