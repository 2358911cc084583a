#include "cli/saved_verdicts.hpp"

#include <algorithm>

#include "base/environment.hpp"
#include "base/files.hpp"

namespace gpuvet::cli {
namespace {

using judge::Status;

fs::path file_for(const fs::path& folder, std::string command) {
  std::ranges::replace(command, ' ', '-');
  return folder / "verdicts" / (command + ".json");
}

/// One that a later release has added must not read as a pass.
Status status_named(const std::string& name) {
  for (const Status status : {Status::pass, Status::unchecked, Status::warn, Status::fail}) {
    if (to_string(status) == name) return status;
  }
  return Status::error;
}

judge::Finding finding_from(const Json& saved) {
  const auto text = [&](const char* key) { return field_or<std::string>(saved, key); };
  return {.status = status_named(text("status")),
          .code = text("code"),
          .check = text("check"),
          .device = text("device"),
          .serial = text("serial"),
          .peer = text("peer"),
          .value = optional_field<double>(saved, "value"),
          .expected = optional_field<double>(saved, "expected"),
          .unit = text("unit"),
          .subject = text("subject")};
}

/// An epilog judges only the GPUs of one job, and its pass must not wipe out the failure of another job's.
void keep_failures_of_unjudged(const fs::path& file, const judge::Verdict& verdict, Json& document) {
  const Json earlier = parse_json(read_if_readable(file).value_or("")).value_or(Json());
  if (!earlier.contains("findings") || earlier.value("format", Json()) != 1) return;
  for (const Json& saved : earlier.at("findings")) {
    if (!saved.is_object() || saved.value("status", Json()) != "fail") continue;
    const auto leaves_it_out = [&](const judge::Finding& finding) {
      return finding.code == "gpu-not-ours" && saved.value("device", Json()) == finding.device;
    };
    if (std::ranges::none_of(verdict.findings, leaves_it_out)) continue;
    document["findings"].insert(document["findings"].begin(), saved);
    document["verdict"] = "fail";
  }
}

std::optional<report::DatedVerdict> load(const fs::path& folder, const std::string& command) {
  const auto document = parse_json(read_if_readable(file_for(folder, command)).value_or(""));
  try {
    if (!document || document->at("format") != 1) return std::nullopt;
    report::DatedVerdict dated{.command = command, .time = document->at("time").get<double>()};
    for (const Json& finding : document->at("findings")) dated.verdict.findings.push_back(finding_from(finding));
    return dated;
  } catch (const Json::exception&) {
    return std::nullopt;
  }
}

}  // namespace

void save_verdict(const report::DatedVerdict& dated) {
  const auto folder = state_folder();
  if (!folder) return;
  Json document = to_json(dated.verdict);
  const auto findings = dated.verdict.worst_first();
  for (std::size_t i = 0; i < findings.size(); ++i) document["findings"][i]["subject"] = findings[i].subject;
  document["command"] = dated.command;
  document["time"] = dated.time;
  const fs::path file = file_for(*folder, dated.command);
  keep_failures_of_unjudged(file, dated.verdict, document);
  write_by_rename(file, dump_json(document, 2) + '\n');
}

std::vector<report::DatedVerdict> saved_verdicts() {
  std::vector<report::DatedVerdict> verdicts;
  const auto folder = state_folder();
  for (const char* command : {"check", "node health"}) {
    if (auto dated = folder ? load(*folder, command) : std::nullopt) verdicts.push_back(std::move(*dated));
  }
  return verdicts;
}

}  // namespace gpuvet::cli
