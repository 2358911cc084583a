#include "judge/outliers/own_verdict.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace gpuvet::judge::fleet {
namespace {

/// Above any slowness, and below a fault that the metrics show.
constexpr double severity = 1;

std::string text_of(const Json& finding, const char* key) {
  const auto found = finding.find(key);
  return found != finding.end() && found->is_string() ? found->get<std::string>() : "";
}

std::optional<double> number_of(const Json& finding, const char* key) {
  const auto found = finding.find(key);
  return found != finding.end() && found->is_number() ? std::optional(found->get<double>()) : std::nullopt;
}

Status status_of(const std::string& word) {
  if (word == "fail") return Status::fail;
  if (word == "error" || word == "incomplete") return Status::error;
  return word == "warn" ? Status::warn : Status::pass;
}

NodeFinding carried_over(const Table& table, std::size_t node, const Json& own) {
  const auto& gpus = table.details(node).gpus;
  const std::string device = text_of(own, "device");
  const auto found = device.empty() ? gpus.end() : std::ranges::find(gpus, device, &results::GpuDetails::uuid);
  const auto gpu = found == gpus.end() ? std::nullopt : std::optional<int>(found - gpus.begin());
  Finding finding = table.finding(node, gpu, status_of(text_of(own, "status")), "own-verdict", text_of(own, "check"));
  finding.device = device;
  finding.serial = text_of(own, "serial");
  finding.peer = text_of(own, "peer");
  finding.value = number_of(own, "value");
  finding.expected = number_of(own, "expected");
  finding.unit = text_of(own, "unit");
  finding.message =
      fmt::format("From its own verdict{}: {}", gpu ? ", on " + finding.subject : "", text_of(own, "message"));
  finding.cause = text_of(own, "cause");
  finding.action = text_of(own, "action");
  finding.detail = {{"code", text_of(own, "code")}};

  const auto key = std::ranges::find(table.keys(), finding.check.substr(0, finding.check.find('/')));
  NodeFinding result{std::move(finding), severity};
  if (key != table.keys().end()) result.keys.emplace_back(key - table.keys().begin(), KeyStanding{.gpu = gpu});
  return result;
}

}  // namespace

NodeFindings run_findings(const Table& table, std::size_t node) {
  NodeFindings findings;
  for (const Json& own : table.details(node).run_findings) {
    findings.push_back({{.status = status_of(text_of(own, "status")),
                         .code = "own-verdict",
                         .check = text_of(own, "check"),
                         .message = "From the run's verdict: " + text_of(own, "message"),
                         .cause = text_of(own, "cause"),
                         .action = text_of(own, "action"),
                         .subject = "fleet",
                         .detail = {{"code", text_of(own, "code")}}},
                        severity});
  }
  return findings;
}

NodeFindings own_findings(const Table& table, std::size_t node) {
  const results::NodeDetails& details = table.details(node);
  NodeFindings findings;
  Status worst = Status::pass;
  for (const Json& own : details.findings) {
    worst = std::max(worst, findings.emplace_back(carried_over(table, node, own)).finding.status);
  }
  // Without a record, the verdict may be that of other nodes in the same folder.
  if (const Status own = status_of(details.verdict); own > worst && !details.command.empty()) {
    Finding finding = table.finding(node, std::nullopt, own, "own-verdict", "verdict");
    finding.message = fmt::format("Its own run's verdict is {}.", details.verdict);
    finding.action = "Read its verdict.json.";
    findings.push_back({std::move(finding), severity});
  }
  for (const results::UnreadFile& problem : details.problems) {
    Finding finding = table.finding(node, std::nullopt, Status::error, "bad-input", "input");
    finding.message = problem.text();
    finding.action = "Collect the node's run folder again.";
    findings.push_back({std::move(finding), severity});
  }
  return findings;
}

}  // namespace gpuvet::judge::fleet
