#include "suite/plan.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "base/text.hpp"
#include "suite/devices.hpp"
#include "suite/fields.hpp"
#include "suite/problems.hpp"

namespace gpuvet::suite {
namespace {

using machine::Inventory;

std::string fill_in(const std::string& text, const PlannedJob& job) {
  return replace_all(replace_all(text, "{proc_rank}", std::to_string(job.rank)), "{proc_num}",
                     std::to_string(job.proc_num));
}

PlannedJob make_job(const Suite& suite, const Entry& entry, const Mode& mode, int rank, int proc_num) {
  PlannedJob job{.key = entry.key,
                 .benchmark = entry.benchmark,
                 .folder = job_folder(entry.key, rank),
                 .rank = rank,
                 .proc_num = proc_num,
                 .environment = mode.environment,
                 .parameters = entry.parameters,
                 .timeout_s = entry.timeout_s,
                 .weight = entry.weight};
  job.prefix = fill_in(mode.prefix, job);
  job.environment.insert(suite.environment.begin(), suite.environment.end());
  for (auto& variable : job.environment) variable.second = fill_in(variable.second, job);
  return job;
}

Stage make_stage(const Suite& suite, const Entry& entry, const Mode& mode, const Inventory& inventory) {
  const int proc_num = mode.proc_num.value_or(std::max(1, static_cast<int>(inventory.gpus.size())));
  Stage stage{.order = mode.parallel ? Order::together : Order::in_turn};
  for (int rank = 0; rank < proc_num; ++rank) {
    PlannedJob& job = stage.jobs.emplace_back(make_job(suite, entry, mode, rank, proc_num));
    if (!mode.proc_num && !inventory.gpus.empty() && !visible_devices_of(job)) {
      job.device = inventory.gpus[static_cast<std::size_t>(rank)].uuid;
    }
  }
  return stage;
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

/// SuperBench moves a rank's folder aside when a later mode launches that rank again. This is where they end up.
void number_earlier_launches(Round& round) {
  std::map<std::string, std::vector<PlannedJob*>> launches;
  for (Stage& stage : round) {
    for (PlannedJob& job : stage.jobs) launches[job.folder].push_back(&job);
  }
  for (const auto& [folder, jobs] : launches) {
    for (std::size_t n = 1; n < jobs.size(); ++n) jobs[n - 1]->folder = fmt::format("{}.bak{}", folder, n);
  }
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
  if (!mode.proc_num && stage.jobs.size() > 1 && values.size() == 1) {
    problems.warn(place, fmt::format("this {} gives every process of 'proc_num: auto' the same GPUs, and the others "
                                     "go unmeasured; remove it, or use {{proc_rank}} in it",
                                     visible_devices_variable));
  }
}

}  // namespace

Round plan_suite(const Suite& suite, const Inventory& inventory) {
  Problems problems;
  Round round;
  for (const Entry& entry : suite.entries) {
    for (const Mode& mode : entry.modes) {
      for (PlannedJob& job : round.emplace_back(make_stage(suite, entry, mode, inventory)).jobs) {
        bind_devices(job, entry, visible_devices_place(suite, mode), inventory, problems);
      }
    }
  }
  if (problems.failures() > 0) throw InputError(problems.report());
  number_earlier_launches(round);
  return round;
}

Round plan_exec(const Suite& suite, const Inventory& inventory, int rank) {
  Problems problems;
  Round round;
  for (const Entry& entry : suite.entries) {
    PlannedJob job = make_job(suite, entry, Mode{}, rank, 1);
    job.timeout_s.reset();
    bind_devices(job, entry, suite.visible_devices_place, inventory, problems);
    round.push_back({.jobs = {std::move(job)}});
  }
  if (problems.failures() > 0) throw InputError(problems.report());
  return round;
}

std::vector<std::string> plan_warnings(const Suite& suite, const Inventory& inventory) {
  if (inventory.gpus.empty()) return {};
  Problems problems;
  for (const Entry& entry : suite.entries) {
    for (const Mode& mode : entry.modes) {
      warn_of_visible_devices(make_stage(suite, entry, mode, inventory), mode, visible_devices_place(suite, mode),
                              std::ssize(inventory.gpus), problems);
    }
  }
  return problems.warnings();
}

}  // namespace gpuvet::suite
