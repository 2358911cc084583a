#include "suite/plan.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "base/text.hpp"
#include "base/units.hpp"
#include "suite/devices.hpp"
#include "suite/fields.hpp"
#include "suite/matrix.hpp"
#include "suite/problems.hpp"

namespace gpuvet::suite {
namespace {

using machine::Inventory;

std::string fill_in(const std::string& text, const PlannedJob& job) {
  return replace_all(replace_all(text, "{proc_rank}", std::to_string(job.rank)), "{proc_num}",
                     std::to_string(job.proc_num));
}

/// A machine whose GPUs are lost, withheld or unread must not pass on its CPU.
bool never_had_a_gpu(const Inventory& inventory) {
  return inventory.gpus.empty() && inventory.absent.empty() && !inventory.driver.installed &&
         inventory.unfinished.empty();
}

/// As SuperBench's torch.distributed does, and by way of mpirun where NCCL alone cannot join the ranks.
void join_ranks(PlannedJob& job, const Entry& entry) {
  const auto supply = [&](const char* name, const char* value) {
    if (job.parameters.contains(name) && !entry.given.contains(name)) job.parameters[name] = value;
  };
  supply("distributed_impl", "ddp");
  supply("distributed_backend", job.is_on_cpu() ? "mpi" : "nccl");
  const Json backend = job.parameters.value("distributed_backend", Json());
  const Json implementation = job.parameters.value("distributed_impl", Json());
  if (job.is_on_cpu() || implementation == "horovod" || backend == "mpi" || backend == "gloo")
    job.launcher = Launcher::mpi;
}

/// What the ranks of a launch have in common, with `key` still the suite's.
PlannedJob common_job(const Suite& suite, const Entry& entry, const Mode& mode, const Inventory& inventory) {
  PlannedJob job{.key = entry.key,
                 .benchmark = entry.benchmark,
                 .prefix = mode.prefix,
                 .environment = mode.environment,
                 .parameters = entry.parameters,
                 .timeout_s = entry.timeout_s,
                 .weight = entry.weight,
                 .type = entry.type,
                 .launcher = mode.launcher,
                 .mca = mode.mca};
  job.environment.insert(suite.environment.begin(), suite.environment.end());
  job.cpu_fallback = entry.needs_gpu && job.parameters.value("no_gpu", Json()) == false && never_had_a_gpu(inventory);
  if (job.cpu_fallback) job.parameters["no_gpu"] = true;
  if (job.is_joined()) join_ranks(job, entry);
  return job;
}

std::string within_group(const std::string& name, const Entry& entry) {
  return entry.in_group ? name + '/' + entry.benchmark : name;
}

PlannedJob as_rank(PlannedJob job, const Entry& entry, int rank) {
  job.rank = rank;
  job.folder = within_group(job_folder(job.key, rank), entry);
  job.key = within_group(job.key, entry);
  if (job.is_joined()) job.world_rank = rank;
  job.prefix = fill_in(job.prefix, job);
  for (auto& variable : job.environment) variable.second = fill_in(variable.second, job);
  return job;
}

/// On other machines these variables do nothing.
bool chooses_amd_gpus(const PlannedJob& job, const Inventory& inventory) {
  const auto is_set = [&](const std::string& name) {
    return job.environment.contains(name) || job.prefix.find(name + '=') != std::string::npos;
  };
  return inventory.is_amd() && (is_set("HIP_VISIBLE_DEVICES") || is_set("ROCR_VISIBLE_DEVICES"));
}

std::vector<Stage> make_stages(const Suite& suite, const Entry& entry, const Mode& mode, const Inventory& inventory) {
  PlannedJob common = common_job(suite, entry, mode, inventory);
  const int gpus = common.is_on_cpu() ? 0 : static_cast<int>(inventory.gpus.size());
  const int last = mode.proc_num.value_or(std::max(1, gpus));
  const bool hands_out_gpus = !mode.proc_num && gpus > 0 && !common.is_joined() && !visible_devices_of(common) &&
                              !chooses_amd_gpus(common, inventory);
  std::vector<Stage> stages;
  for (int count = std::min(last, mode.first_count.value_or(last)); count <= last; ++count) {
    common.proc_num = count;
    if (mode.first_count) {
      common.key = annotated(entry.key, "proc_num", std::to_string(count));
      common.series = within_group(entry.key, entry);
    }
    Stage& stage = stages.emplace_back(Stage{.order = mode.parallel ? Order::together : Order::in_turn});
    stage.jobs.reserve(static_cast<std::size_t>(count));
    for (int rank = 0; rank < count; ++rank) {
      PlannedJob& job = stage.jobs.emplace_back(as_rank(common, entry, rank));
      if (hands_out_gpus) job.device = inventory.gpus[static_cast<std::size_t>(rank)].uuid;
    }
  }
  return stages;
}

const std::string& visible_devices_place(const Suite& suite, const Mode& mode) {
  return mode.visible_devices_place.empty() ? suite.visible_devices_place : mode.visible_devices_place;
}

/// Also completes the start of a UUID, so that the plan records which GPU was meant.
void bind_device(PlannedJob& job, const NamedDevice& named, const Inventory& inventory) {
  const std::string& uuid = find_device(named.device, named.place, inventory).uuid;
  const std::optional<std::int64_t> index = parse_integer(named.device);
  if (!job.device.empty() && (index ? *index != 0 : uuid != job.device)) {
    fail_at(named.place, fmt::format("{}: under 'proc_num: auto' each process sees only its own GPU, so not all can "
                                     "use device '{}'; set 'proc_num: 1'",
                                     job.key, named.device));
  }
  if (index) return;
  for (Json& value : job.parameters[named.parameter]) {
    if (value == Json(named.device)) value = uuid;
  }
}

void bind_devices(PlannedJob& job, const Entry& entry, const std::string& visible_place, const Inventory& inventory,
                  Problems& problems) {
  if (inventory.gpus.empty()) return;
  if (const std::optional<std::string> visible = visible_devices_of(job)) {
    problems.attempt([&] { check_visible_uuids(*visible, visible_place, inventory); });
  }
  for (const NamedDevice& named : entry.devices) problems.attempt([&] { bind_device(job, named, inventory); });
}

void warn_of_visible_devices(const Stage& stage, const Mode& mode, const std::string& place, std::int64_t gpus,
                             Problems& problems) {
  std::set<std::string> values;
  std::int64_t highest = -1;
  for (const PlannedJob& job : stage.jobs) {
    const std::optional<std::string> visible = visible_devices_of(job);
    if (!visible || visible->find_first_of("$`") != std::string::npos) return;
    values.insert(*visible);
    for (const std::string& part : split(*visible, ',')) highest = std::max(highest, parse_integer(part).value_or(-1));
  }
  if (highest >= gpus) {
    problems.warn(place, fmt::format("{} goes up to GPU {}, and this machine's last is GPU {}, so some processes will "
                                     "miss their GPU; 'proc_num: auto' fits any machine",
                                     visible_devices_variable, highest, gpus - 1));
  }
  if (!mode.proc_num && mode.launcher == Launcher::local && stage.jobs.size() > 1 && values.size() == 1) {
    problems.warn(place, fmt::format("this {} gives every process of 'proc_num: auto' the same GPUs, and the others "
                                     "go unmeasured; remove it, or use {{proc_rank}} in it",
                                     visible_devices_variable));
  }
}

void warn_of_ranks(const PlannedJob& job, const Mode& mode, std::int64_t gpus, Problems& problems) {
  if (job.is_joined() && job.proc_num > gpus && !visible_devices_of(job)) {
    problems.warn(mode.place,
                  fmt::format("{} ranks need a GPU each, and this machine has {}; 'proc_num: auto' fits any machine",
                              job.proc_num, gpus));
  }
}

/// Of a mode that does not fit its benchmark, so that the figures would not be what they seem.
void warn_of_mode(const PlannedJob& job, const Entry& entry, const Mode& mode, Problems& problems) {
  if (job.proc_num == 1) return;
  const bool is_placed_by_suite =
      job.environment.contains("WORLD_SIZE") || job.prefix.find("WORLD_SIZE") != std::string::npos;
  if (!job.is_joined() && entry.joins_ranks && !is_placed_by_suite) {
    problems.warn(mode.place, fmt::format("{}: the mode 'local' joins no ranks, so each process works alone; use "
                                          "'torch.distributed' or 'mpi'",
                                          entry.key));
  }
  const bool can_join = takes_ranks(entry) || job.parameters.contains("distributed_impl");
  if (job.is_joined() && entry.needs_gpu && !can_join && !visible_devices_of(job)) {
    problems.warn(mode.place, fmt::format("{}: {} does not divide the GPUs among joined ranks, so all would load the "
                                          "same; use the mode 'local'",
                                          entry.key, entry.benchmark));
  }
}

bool needs_other_nodes(const Mode& mode) {
  if (!mode.spans_nodes || !mode.pattern || mode.pattern->type == network::PatternType::all_nodes) return false;
  return mode.pattern->type != network::PatternType::k_batch || mode.pattern->batch > 1;
}

/// For a machine that has none of them.
std::vector<std::string> needs_of(const Suite& suite) {
  std::vector<std::string> lines;
  for (const auto& [where, need] : {std::pair{Where::nodes, "two or more nodes; name them with -l"},
                                    {Where::infiniband, "an active InfiniBand or RoCE adapter"},
                                    {Where::gpu, "a GPU"},
                                    {Where::gpus, "two or more GPUs"}}) {
    std::vector<std::string> keys;
    for (const Entry& entry : suite.entries) {
      if (entry.needs(where) && std::ranges::count(keys, entry.key) == 0) keys.push_back(entry.key);
    }
    if (!keys.empty()) lines.push_back(fmt::format("left out {}, for want of {}", join(keys, ", "), need));
  }
  return lines;
}

/// Empty if the node has it.
std::string_view lack_of(Where where, const Inventory& inventory, std::size_t nodes) {
  switch (where) {
    case Where::gpu:
      return never_had_a_gpu(inventory) ? "no GPU was found there" : "";
    case Where::gpus:
      return inventory.gpus.size() < 2 ? "fewer than two GPUs were found there" : "";
    case Where::infiniband:
      return inventory.adapters.empty() ? "no InfiniBand adapter was found there" : "";
    case Where::nodes:
      return nodes < 2 ? "it needs two or more nodes" : "";
    case Where::anywhere:
      break;
  }
  return "";
}

bool applies_to(const Entry& entry, const Inventory& inventory, std::size_t nodes) {
  return why_left_out(entry, inventory, nodes).empty();
}

}  // namespace

std::string why_left_out(const Entry& entry, const Inventory& inventory, std::size_t nodes) {
  if (!entry.skip.empty()) return entry.skip;
  for (const Where where : entry.where) {
    if (const std::string_view lack = lack_of(where, inventory, nodes); !lack.empty()) return std::string(lack);
  }
  for (const machine::Gpu& gpu : inventory.gpus) {
    if (gpu.memory_bytes && static_cast<double>(*gpu.memory_bytes) < entry.gpu_memory_gib * gib) {
      return fmt::format("it needs {:g} GiB on each GPU", entry.gpu_memory_gib);
    }
  }
  return {};
}

std::vector<Stage> stages_of(const Suite& suite, const Entry& entry, const Mode& mode, const Inventory& inventory,
                             Problems& problems) {
  std::vector<Stage> stages = make_stages(suite, entry, mode, inventory);
  for (Stage& stage : stages) {
    for (PlannedJob& job : stage.jobs)
      bind_devices(job, entry, visible_devices_place(suite, mode), inventory, problems);
  }
  return stages;
}

void number_earlier_launches(Round& round) {
  std::map<std::string, std::vector<PlannedJob*>> launches;
  for (Stage& stage : round) {
    for (PlannedJob& job : stage.jobs) launches[job.folder].push_back(&job);
  }
  for (const auto& [folder, jobs] : launches) {
    const std::size_t end_of_rank = jobs.front()->is_in_group() ? folder.rfind('/') : folder.size();
    for (std::size_t n = 1; n < jobs.size(); ++n) jobs[n - 1]->folder.insert(end_of_rank, fmt::format(".bak{}", n));
  }
}

std::string no_group_warning(const Entry& entry, const Mode& mode, std::size_t nodes) {
  return fmt::format("{}: {}: its pattern makes no group of {}, so it does not run", mode.place, entry.key,
                     counted(nodes, "node"));
}

Round plan_suite(const Suite& suite, const Inventory& inventory) {
  Problems problems;
  Round round;
  for (const Entry& entry : suite.entries) {
    for (const Mode& mode : entry.modes) {
      if (!applies_to(entry, inventory, 1) || needs_other_nodes(mode)) continue;
      std::ranges::move(stages_of(suite, entry, mode, inventory, problems), std::back_inserter(round));
    }
  }
  if (problems.failures() > 0) throw InputError(problems.report());
  number_earlier_launches(round);
  return round;
}

Round plan_exec(const Suite& suite, const Inventory& inventory, int rank, std::optional<int> world_rank) {
  Problems problems;
  Round round;
  for (const Entry& entry : suite.entries) {
    if (!applies_to(entry, inventory, 1)) continue;
    PlannedJob job = as_rank(common_job(suite, entry, Mode{.launcher = Launcher::inherited}, inventory), entry, rank);
    if (takes_ranks(entry)) job.world_rank = world_rank;
    job.timeout_s.reset();
    bind_devices(job, entry, suite.visible_devices_place, inventory, problems);
    round.push_back({.jobs = {std::move(job)}});
  }
  if (problems.failures() > 0) throw InputError(problems.report());
  return round;
}

std::vector<std::string> plan_warnings(const Suite& suite, const Inventory& inventory, std::size_t nodes) {
  Problems problems;
  std::vector<std::string> left_out;
  const auto applies = [&](const Entry& entry) { return applies_to(entry, inventory, nodes); };
  if (nodes == 1 && std::ranges::none_of(suite.entries, applies)) left_out = needs_of(suite);
  for (const Entry& entry : suite.entries) {
    if (!applies(entry)) continue;
    for (const Mode& mode : entry.modes) {
      if (nodes == 1 && needs_other_nodes(mode)) {
        left_out.push_back(no_group_warning(entry, mode, nodes));
        continue;
      }
      if (inventory.gpus.empty()) continue;
      const Stage largest = make_stages(suite, entry, mode, inventory).back();
      warn_of_mode(largest.jobs.front(), entry, mode, problems);
      if (largest.jobs.front().is_on_cpu()) continue;
      warn_of_visible_devices(largest, mode, visible_devices_place(suite, mode), std::ssize(inventory.gpus), problems);
      if (entry.needs_gpu) warn_of_ranks(largest.jobs.front(), mode, std::ssize(inventory.gpus), problems);
    }
  }
  std::ranges::copy(problems.warnings(), std::back_inserter(left_out));
  return left_out;
}

}  // namespace gpuvet::suite
