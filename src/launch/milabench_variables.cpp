#include "launch/milabench_variables.hpp"

#include <tuple>

#include "base/environment.hpp"
#include "base/files.hpp"

namespace gpuvet::launch {
namespace {

using JobVariables = std::map<std::string, std::string>;

std::optional<std::string> as_job_sees(const JobVariables& environment, const std::string& name) {
  const auto own = environment.find(name);
  return own != environment.end() ? own->second : environment_variable(name.c_str());
}

std::optional<std::string> text_in_config(const Json& object, const char* key) {
  const auto found = object.find(key);
  return found != object.end() && found->is_string() ? std::optional(found->get<std::string>()) : std::nullopt;
}

/// Under MILABENCH_BASE they are those that `milabench prepare` filled. Without it, each is the workspace, which
/// exists.
Json add_milabench_folders(JobVariables& environment, const std::string& group, const Json& given) {
  const fs::path base = text_in_config(given, "base").value_or(as_job_sees(environment, "MILABENCH_BASE").value_or(""));
  Json folders = Json::object();
  for (const auto& [name, variable, usual] : {std::tuple{"base", "MILABENCH_DIR_BASE", base},
                                              {"data", "MILABENCH_DIR_DATA", base / "data"},
                                              {"runs", "MILABENCH_DIR_RUNS", base / "runs"},
                                              {"extra", "MILABENCH_DIR_EXTRA", base / "extra" / group},
                                              {"cache", "MILABENCH_DIR_CACHE", base / "cache"}}) {
    const std::string ours = base.empty() ? environment.at("SB_WORKSPACE") : fs::absolute(usual).string();
    const std::string folder = text_in_config(given, name).value_or(as_job_sees(environment, variable).value_or(ours));
    environment[variable] = folder;
    folders[name] = folder;
  }
  return folders;
}

void add_milabench_place(Json& config, const PlannedJob& job, const machine::Inventory& inventory) {
  Json devices = Json::array();
  for (const machine::Gpu& gpu : inventory.gpus) {
    if (!job.device.empty() && gpu.uuid != job.device) continue;
    devices.push_back(gpu.index.value_or(static_cast<int>(&gpu - inventory.gpus.data())));
  }
  if (job.device.empty() || devices.empty()) {
    config["plan"] = {{"method", "njobs"}, {"n", job.is_joined() ? 1 : job.proc_num}};
    config["job-number"] = job.is_joined() ? 0 : job.rank;
    config["tag"].push_back(config["job-number"].dump());
  } else {
    config["plan"] = {{"method", "per_gpu"}};
    config["device"] = devices.front();
    config["tag"].push_back("D" + devices.front().dump());
  }
  config["devices"] = std::move(devices);
}

}  // namespace

void add_milabench_variables(JobVariables& environment, const PlannedJob& job, const machine::Inventory& inventory) {
  const std::string variable = "MILABENCH_CONFIG";
  const Json given =
      environment.contains(variable) ? parse_json(environment.at(variable)).value_or(Json()) : Json::object();
  const std::string group = text_in_config(given, "group").value_or(job.key.substr(job.key.find(':') + 1));
  const Json folders = add_milabench_folders(environment, group, given.contains("dirs") ? given.at("dirs") : Json());
  // Anything else, such as the path that milabench's own command line takes, is the suite's business.
  if (!given.is_object()) return;
  Json config{{"name", job.key},
              {"group", group},
              {"tag", Json::array({job.key})},
              {"weight", job.weight.value_or(0)},
              {"max_duration", json_or_null(job.timeout_s)},
              {"num_machines", job.team ? job.team->node_num : 1},
              {"dirs", folders}};
  add_milabench_place(config, job, inventory);
  config.update(given, true);
  environment[variable] = dump_json(config);
}

}  // namespace gpuvet::launch
