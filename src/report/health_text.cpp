#include "report/health_text.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "base/text.hpp"
#include "report/check_table.hpp"
#include "report/colour.hpp"
#include "report/verdict_text.hpp"

namespace gpuvet::report {
namespace {

using judge::Finding;
using judge::Status;

constexpr std::string_view passive_prefix = "health/";
/// More parts than this are counted, not named.
constexpr std::size_t most_named = 2;

struct Row {
  std::string check;
  Status status;
  /// Empty for a fault, which is told in full below.
  std::string message;
  std::vector<std::string> subjects = {};
};

std::vector<Row> rows_of(const judge::Verdict& verdict) {
  std::vector<Row> rows;
  for (const Finding& finding : verdict.findings) {
    if (!finding.check.starts_with(passive_prefix)) continue;
    const Row row{finding.check.substr(passive_prefix.size()), finding.status,
                  finding.status >= Status::warn ? "" : finding.message};
    auto same = std::ranges::find_if(rows, [&](const Row& other) {
      return other.check == row.check && other.status == row.status && other.message == row.message;
    });
    if (same == rows.end()) {
      const auto last_of_check = std::ranges::find(rows.rbegin(), rows.rend(), row.check, &Row::check);
      same = rows.insert(last_of_check == rows.rend() ? rows.end() : last_of_check.base(), row);
    }
    if (std::ranges::count(same->subjects, finding.subject) == 0) same->subjects.push_back(finding.subject);
  }
  return rows;
}

/// "GPU 3, GPU 5", "8 GPUs" or "16 parts"; empty for the host.
std::string parts_text(const std::vector<std::string>& subjects) {
  if (subjects == std::vector<std::string>{"host"}) return {};
  if (subjects.size() <= most_named) return join(subjects, ", ");
  std::set<std::string> kinds;
  for (const std::string& subject : subjects) kinds.insert(subject.substr(0, subject.find(' ')));
  return fmt::format("{} {}s", subjects.size(), kinds.size() == 1 ? *kinds.begin() : "part");
}

std::string row_text(const Row& row, bool colour) {
  const std::string parts = parts_text(row.subjects);
  const std::string message = row.message.empty() ? "See below." : row.message;
  return fmt::format("{:<14} {} {}\n", printable(row.check),
                     painted(fmt::format("{:<9}", to_string(row.status)), row.status, colour),
                     printable(parts.empty() ? message : parts + ": " + message));
}

}  // namespace

std::string health_text(const machine::Inventory& inventory, const judge::Verdict& verdict, bool colour) {
  std::string text = check_table(inventory, {}, colour);
  for (const Row& row : rows_of(verdict)) text += row_text(row, colour);
  judge::Verdict untold = verdict;
  std::erase_if(untold.findings, [](const Finding& finding) {
    return finding.status == Status::unchecked && finding.check.starts_with(passive_prefix);
  });
  return text + '\n' + findings_text(untold, colour);
}

}  // namespace gpuvet::report
