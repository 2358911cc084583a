#include "launch/job_command.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/environment.hpp"
#include "base/shell_words.hpp"
#include "base/text.hpp"
#include "launch/milabench_variables.hpp"
#include "launch/rank_variables.hpp"
#include "launch/survey.hpp"
#include "protocol/request.hpp"
#include "protocol/return_code.hpp"

namespace gpuvet::launch {
namespace {

std::optional<std::string> gpu_obstacle(const PlannedJob& job, const Worker& worker,
                                        const machine::Inventory& inventory) {
  const auto& offered = worker.catalogue.benchmarks;
  const bool needs_gpu = std::any_of(offered.begin(), offered.end(), [&](const BenchmarkSpec& benchmark) {
    return benchmark.name == job.benchmark && benchmark.needs_gpu;
  });
  if (needs_gpu && !job.is_on_cpu() && inventory.gpus.empty())
    return "it needs a GPU and there is none: " + why_no_gpu(inventory);
  if (!job.device.empty() && inventory.find_gpu(job.device) == nullptr) {
    return fmt::format("it was planned for {}, which is no longer among this machine's GPUs", job.device);
  }
  return std::nullopt;
}

/// Where the job stands among the others, and where they meet.
std::map<std::string, std::string> place_of(const PlannedJob& job, const NodeContext& node, std::optional<int> port) {
  // Under srun, this node's name would not be the first node's.
  if (job.launcher == Launcher::inherited && job.world_rank) return {};
  std::map<std::string, std::string> place{{"NNODES", "1"},
                                           {"NODE_RANK", "0"},
                                           {"MASTER_ADDR", port ? "127.0.0.1" : host_name()},
                                           {"MASTER_PORT", std::to_string(port.value_or(29500))}};
  if (job.team) {
    place["NNODES"] = std::to_string(job.team->node_num);
    place["NODE_RANK"] = std::to_string(job.team->node_rank);
    place["MASTER_ADDR"] = node.teamwork->meeting.address;
  }
  if (!node.name.empty()) place["GPUVET_NODE_NAME"] = node.name;
  if (job.launcher == Launcher::inherited) {
    std::erase_if(place, [](const auto& variable) { return environment_variable(variable.first.c_str()).has_value(); });
  }
  if (job.launcher == Launcher::torch_distributed) {
    place["RANK"] = std::to_string(job.world_rank.value_or(job.rank));
    place["LOCAL_RANK"] = std::to_string(job.rank);
    place["WORLD_SIZE"] = std::to_string(job.team ? job.team->world_size : job.proc_num);
    place["LOCAL_WORLD_SIZE"] = std::to_string(job.proc_num);
  }
  return place;
}

/// ROCm is given indices, since not every card has a UUID of its own there. Whatever HIP was told counted other GPUs.
void show_to_rocm(std::map<std::string, std::string>& environment, const machine::Inventory& inventory) {
  const auto named = environment.find("CUDA_VISIBLE_DEVICES");
  if (named == environment.end()) return;
  std::vector<std::string> indices;
  std::vector<std::string> places;
  for (const std::string& uuid : split(named->second, ',')) {
    const machine::Gpu* gpu = inventory.find_gpu(uuid);
    if (gpu == nullptr || !gpu->index) return;
    places.push_back(std::to_string(indices.size()));
    indices.push_back(std::to_string(*gpu->index));
  }
  environment["ROCR_VISIBLE_DEVICES"] = join(indices, ",");
  environment["HIP_VISIBLE_DEVICES"] = join(places, ",");
}

std::map<std::string, std::string> job_environment(const PlannedJob& job, const NodeContext& node,
                                                   std::optional<int> port) {
  std::map<std::string, std::string> environment = job.environment;
  // Merging and inserting leave what the suite set.
  environment.merge(place_of(job, node, port));
  environment.insert({{"SB_WORKSPACE", environment_variable("SB_WORKSPACE").value_or(node.workspace.string())},
                      {"OMP_NUM_THREADS", "1"},
                      {"PROC_RANK", std::to_string(job.rank)}});
  if (job.benchmark == "command") add_milabench_variables(environment, job, node.inventory);
  environment[event_descriptor_variable] = std::to_string(default_event_descriptor);
  if (!job.device.empty()) environment["CUDA_VISIBLE_DEVICES"] = job.device;
  if (node.inventory.is_amd()) show_to_rocm(environment, node.inventory);
  return environment;
}

}  // namespace

std::variant<Command, Problem> job_command(const PlannedJob& job, const NodeContext& node, std::optional<int> port) {
  const Worker* worker = node.workers.offering(job.benchmark);
  if (worker == nullptr) {
    return Problem{return_code::binary_missing,
                   fmt::format("no worker offers {}; check GPUVET_WORKER_PATH", job.benchmark)};
  }
  if (auto obstacle = gpu_obstacle(job, *worker, node.inventory)) {
    return Problem{return_code::device_not_found, std::move(*obstacle)};
  }
  Command command{.environment = job_environment(job, node, port)};
  // A program that works alone may well use them, as in `command: torchrun --node_rank $SLURM_PROCID ...`.
  const bool may_join =
      job.is_joined() || job.parameters.contains("distributed_impl") || job.parameters.contains("stall_timeout");
  if (may_join && job.launcher != Launcher::inherited) command.withheld = outer_rank_variables();
  const auto own_path = job.environment.find("LD_LIBRARY_PATH");
  const Availability found =
      availability(*worker, own_path == job.environment.end() ? std::nullopt : std::optional(own_path->second));
  if (!found.obstacle.empty()) return Problem{return_code::binary_missing, found.obstacle};
  if (!found.library_path.empty()) command.environment["LD_LIBRARY_PATH"] = found.library_path;

  const std::string executable = worker->executable.string();
  // Trimmed, since a YAML block ends in a newline, which would part the prefix from the worker.
  if (const std::string_view prefix = trim(job.prefix); !prefix.empty()) {
    command.arguments = {"/bin/sh", "-c", fmt::format("{} {} run", prefix, shell_quote(executable))};
  } else {
    command.arguments = {executable, "run"};
  }
  return command;
}

}  // namespace gpuvet::launch
