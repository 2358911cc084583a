#include "results/fleet_run.hpp"

#include <fmt/format.h>

#include <array>

#include "base/file_error.hpp"
#include "base/names.hpp"
#include "protocol/reading.hpp"

namespace gpuvet::results {
namespace {

constexpr const char* record_name = "node.json";
constexpr std::array<std::string_view, 9> absence_names{"host-unreachable", "host-key",  "login-refused",
                                                        "sudo-refused",     "disk-full", "deploy-failed",
                                                        "container-failed", "host-lost", "interrupted"};

bool is_absent(const fs::path& path) {
  std::error_code error;
  return !fs::exists(path, error) && !error;
}

}  // namespace

void require_known_teams(const RunRecord& fleet, const std::vector<Round>& rounds, std::size_t node) {
  const auto is_known = [&](const Team& team) {
    if (team.step >= fleet.steps.size() || team.group >= fleet.steps[team.step].groups.size()) return false;
    const network::Group& group = fleet.steps[team.step].groups[team.group];
    const auto place = static_cast<std::size_t>(team.node_rank);
    return place < group.size() && group[place] == node;
  };
  for (const PlannedJob* job : jobs_in(rounds)) {
    if (job->team && !is_known(*job->team)) {
      throw InputError(fmt::format("the {} of {} does not fit run.json", record_name, fleet.nodes[node]));
    }
  }
}

std::string_view to_string(Absence::Kind kind) { return name_of(kind, absence_names); }

void write_node_record(const fs::path& node_folder, const NodeRecord& record) {
  Json document{{"options", record.options}, {"absence", nullptr}, {"rounds", Json::array()}};
  if (record.absence)
    document["absence"] = {{"code", to_string(record.absence->kind)}, {"cause", record.absence->cause}};
  for (const Round& round : record.rounds) document["rounds"].push_back(to_json(round));
  write_by_rename(node_folder / record_name, dump_json(document) + '\n');
}

NodeRecord read_node_record(const fs::path& node_folder) {
  const fs::path path = node_folder / record_name;
  if (is_absent(path)) return {.absence = Absence{Absence::Kind::interrupted, "the run ended before it had answered"}};
  const auto document = parse_json(read_if_readable(path).value_or(""));
  if (!document) throw FileError(path, "it cannot be read, or is not valid JSON");
  return reading(path.string(), [&] {
    NodeRecord record{.options = document->at("options")};
    if (!record.options.is_object()) throw FileError(path, "its options are no object");
    try {
      for (const Json& round : document->at("rounds")) record.rounds.push_back(round_from_json(round));
    } catch (const InputError& error) {
      throw FileError(path, error.what());
    }
    if (const auto absence = optional_field<Json>(*document, "absence")) {
      const auto code = absence->at("code").get<std::string>();
      record.absence = {value_named<Absence::Kind>(code, absence_names, "absence"),
                        absence->at("cause").get<std::string>()};
    }
    return record;
  });
}

fs::path node_folder(const fs::path& root, const RunRecord& fleet, std::size_t node) {
  return root / "nodes" / fleet.nodes.at(node);
}

NodeRun load_node(const fs::path& root, const RunRecord& fleet, std::size_t node) {
  const fs::path folder = node_folder(root, fleet, node);
  NodeRecord own = read_node_record(folder);
  require_known_teams(fleet, own.rounds, node);
  // These have an entry for each node.
  for (const auto& option : fleet.options.items()) {
    if (option.key() == "reach" || option.key() == "switches" || option.key() == "caveats") continue;
    own.options.emplace(option.key(), Json(option.value()));
  }
  RunRecord record{.version = fleet.version,
                   .command = fleet.command,
                   .options = std::move(own.options),
                   .node = fleet.nodes[node],
                   .seed = fleet.seed,
                   .start_time = fleet.start_time,
                   .state = fleet.state,
                   .rounds = std::move(own.rounds)};
  if (own.absence && record.rounds.empty() && is_absent(folder / "inventory.json")) {
    return {.run = {.record = std::move(record), .node = {.inventory = {.node = fleet.nodes[node]}}},
            .absence = std::move(own.absence)};
  }
  return {.run = load_run(root, std::move(record)), .was_surveyed = true, .absence = std::move(own.absence)};
}

const network::Group& group_of(const RunRecord& fleet, const PlannedJob& job) {
  static const network::Group alone;
  return job.team ? fleet.steps.at(job.team->step).groups.at(job.team->group) : alone;
}

network::Switches switches_in(const RunRecord& fleet) {
  return reading("switches in run.json", [&] { return field_or<network::Switches>(fleet.options, "switches"); });
}

}  // namespace gpuvet::results
