#include "results/run_record.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <random>

#include "base/error.hpp"
#include "base/file_error.hpp"
#include "base/json_integer.hpp"
#include "base/text.hpp"

namespace gpuvet::results {
namespace {

constexpr std::array<const char*, 3> state_names{"running", "complete", "interrupted"};

RunState parse_state(const std::string& name) {
  const auto* const found = std::find(state_names.begin(), state_names.end(), name);
  if (found == state_names.end()) throw InputError(fmt::format("unknown state '{}'", printable(name)));
  return static_cast<RunState>(found - state_names.begin());
}

void require_folder_name(const std::string& node) {
  if (node.empty() || node == "." || node == ".." || node.find('/') != std::string::npos) {
    throw InputError(fmt::format("'{}' is not a host name", printable(node)));
  }
}

network::Step step_in(const Json& groups) {
  network::Step step;
  for (const Json& group : groups.get_ref<const Json::array_t&>())
    step.push_back(integers_named<std::size_t>("groups", group));
  return step;
}

void read_fleet_part(const Json& document, RunRecord& record) {
  record.nodes = field_or<std::vector<std::string>>(document, "nodes");
  std::ranges::for_each(record.nodes, require_folder_name);
  for (const Json& object : field_or<Json>(document, "steps", Json::array())) {
    const FleetStep& step = record.steps.emplace_back(FleetStep{
        object.at("key").get<std::string>(), step_in(object.at("groups")), field_or<std::string>(object, "retest_of")});
    for (const network::Group& group : step.groups) {
      if (std::ranges::any_of(group, [&](std::size_t node) { return node >= record.nodes.size(); })) {
        throw InputError("a step names a node that the run does not have");
      }
    }
  }
}

RunRecord record_from_json(const Json& document) {
  const auto format = integer_at<std::int64_t>(document, "format");
  if (format != run_format) {
    throw InputError(fmt::format("it has format {} and this gpuvet reads format {}; use the release that wrote it",
                                 format, run_format));
  }
  RunRecord record{.version = document.at("version").get<std::string>(),
                   .command = document.at("command").get<std::string>(),
                   .options = document.at("options"),
                   .node = document.at("node").get<std::string>(),
                   .seed = integer_at<std::uint64_t>(document, "seed"),
                   .start_time = document.at("start_time").get<double>(),
                   .state = parse_state(document.at("state").get<std::string>())};
  require_folder_name(record.node);
  read_fleet_part(document, record);
  if (!document.at("rounds").is_array()) throw InputError("'rounds' is not a list");
  for (const Json& round : document.at("rounds")) record.rounds.push_back(round_from_json(round));
  return record;
}

}  // namespace

std::uint64_t fresh_seed() {
  // Half the range, which leaves room to add a run's index.
  constexpr std::uint64_t largest = std::uint64_t{1} << 52U;
  std::random_device source;
  return std::uniform_int_distribution<std::uint64_t>(1, largest)(source);
}

Json to_json(const std::vector<FleetStep>& steps) {
  Json list = Json::array();
  for (const FleetStep& step : steps) {
    list.push_back({{"key", step.key}, {"groups", step.groups}, {"retest_of", text_or_null(step.retest_of)}});
  }
  return list;
}

void write_record(const fs::path& root, const RunRecord& record) {
  Json rounds = Json::array();
  for (const Round& round : record.rounds) rounds.push_back(to_json(round));
  Json document{{"format", run_format},
                {"version", record.version},
                {"command", record.command},
                {"options", record.options},
                {"node", record.node},
                {"seed", record.seed},
                {"start_time", record.start_time},
                {"state", state_names.at(static_cast<std::size_t>(record.state))},
                {"rounds", std::move(rounds)}};
  if (record.is_fleet()) {
    document["nodes"] = record.nodes;
    document["steps"] = to_json(record.steps);
  }
  write_by_rename(root / "run.json", dump_json(document, record.is_fleet() ? -1 : 2) + '\n');
}

RunRecord read_record(const fs::path& root) {
  const fs::path path = root / "run.json";
  const auto text = read_if_readable(path);
  if (!text) throw InputError(fmt::format("{} is not a run folder: it has no readable run.json", root.string()));
  const auto document = parse_json(*text);
  if (!document) throw FileError(path, "it is not valid JSON");
  try {
    return record_from_json(*document);
  } catch (const InputError& error) {
    throw FileError(path, error.what());
  } catch (const Json::exception& error) {
    throw FileError(path, error.what());
  }
}

}  // namespace gpuvet::results
