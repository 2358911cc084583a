#include "partition/sweep/sharing.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "base/text.hpp"
#include "judge/sharing/layouts.hpp"
#include "partition/sweep/mps_daemon.hpp"
#include "protocol/return_code.hpp"

namespace gpuvet::sweep {
namespace {

/// CUDA joins whatever daemon it finds, even the system's, and nobody can start one here.
constexpr const char* folder_without_daemon = "/proc/gpuvet-no-mps";

/// Far more than a sound job takes. It is there so that one that hangs does not hold a GPU's layout for ever.
double timeout_of(const Work& work) {
  constexpr double to_start_s = 600;
  constexpr double for_each_point_s = 120;
  constexpr double for_each_step_s = 10;
  constexpr double trials_of_a_search = 40;
  const double measuring = field_or(work.parameters, "measure_time", 1.0) * (work.searches() ? trials_of_a_search : 4) +
                           field_or(work.parameters, "num_steps", 0.0) * for_each_step_s;
  const double slowness = work.parameters.value("no_gpu", false) ? 10 : 1;
  return to_start_s + static_cast<double>(work.points()) * (for_each_point_s * slowness + measuring);
}

class TimeSlicing final : public Sharing {};

class SmPartitions final : public Sharing {
  bool has_one_process() const override { return true; }

  void confine(PlannedJob& job, const Group& group) override {
    const results::SweepPartition& partition = group.job.layout.partition;
    job.parameters["sm_count"] = Json::array({partition.sm_count.value()});
    if (partition.memory_gib) job.parameters["memory_limit"] = *partition.memory_gib;
  }
};

class MigSlices final : public Sharing {
 public:
  MigSlices(const partition::Layout& layout, const std::vector<partition::Slice>& slices) {
    std::size_t next = 0;
    for (const partition::Instance& instance : layout.instances) {
      for (const partition::Part& part : instance.parts) {
        free_.emplace(partition::slice_name(instance.profile, part.compute_slices), slices.at(next++).uuid);
      }
    }
  }

 private:
  void confine(PlannedJob& job, const Group& group) override {
    const auto [first, last] = free_.equal_range(group.share.name);
    if (first == last) throw std::runtime_error("the layout has too few slices of " + group.share.name);
    job.device = free_.extract(first).mapped();
  }

  /// UUIDs, by their slice's name.
  std::multimap<std::string, std::string> free_;
};

class MpsClients final : public Sharing {
 public:
  MpsClients(const Device& device, launch::Interrupts& interrupts) : daemon_(device.gpu.uuid, interrupts) {}

  /// A client that cannot reach the daemon runs without it, and says nothing.
  std::optional<Problem> hear(const PlannedJob& job, const Event& event) override {
    const bool is_first_figure = std::holds_alternative<Figure>(event) && heard_.insert(job.folder).second;
    if (attached_ < expected_ && (is_first_figure || std::holds_alternative<Ready>(event))) count_clients();
    if (attached_ >= expected_ || !is_first_figure) return std::nullopt;
    const std::string found =
        has_answered_ ? fmt::format("the MPS daemon listed {} of its {}", attached_, counted(expected_, "client"))
                      : "the MPS daemon did not say who its clients are";
    return Problem{return_code::invalid_result, found + ", so these figures do not count as MPS's"};
  }

 private:
  void confine(PlannedJob& job, const Group& group) override {
    const results::SweepPartition& partition = group.job.layout.partition;
    ++expected_;
    job.parameters["require_mps"] = true;
    job.environment[mps_pipe_variable] = daemon_.folder();
    job.environment["CUDA_MPS_ACTIVE_THREAD_PERCENTAGE"] = std::to_string(partition.thread_percent.value_or(100));
    if (!partition.memory_gib) return;
    job.parameters["memory_limit"] = *partition.memory_gib;
    const auto [variable, limit] = sharing::mps_memory_limit(*partition.memory_gib);
    job.environment[variable] = limit;
  }

  /// Only our jobs know the daemon's folder, so its clients are counted and not matched. Their ids may be those of
  /// another PID namespace, or all be 0.
  void count_clients() {
    const auto clients = daemon_.clients();
    if (!clients) return;
    has_answered_ = true;
    ids_.insert(clients->begin(), clients->end());
    const auto hidden = static_cast<std::size_t>(std::ranges::count(*clients, 0));
    attached_ = std::max(attached_, ids_.size() - ids_.count(0) + hidden);
  }

  MpsDaemon daemon_;
  std::size_t expected_ = 0;
  std::size_t attached_ = 0;
  bool has_answered_ = false;
  std::set<std::int64_t> ids_;
  /// The folders of the jobs that have reported a figure.
  std::set<std::string> heard_;
};

}  // namespace

Stage Sharing::stage(const Trial& trial) {
  Stage stage;
  for (const Group& group : trial.groups) {
    const int tenants = group.job.layout.tenants;
    const int processes = has_one_process() ? 1 : tenants;
    for (int rank = 0; rank < processes; ++rank) {
      PlannedJob job{.key = group.job.key,
                     .benchmark = group.work.benchmark,
                     .folder = job_folder(group.job.key, rank),
                     .rank = rank,
                     .proc_num = processes,
                     .device = group.job.gpu,
                     .environment = {{mps_pipe_variable, folder_without_daemon}},
                     .parameters = group.work.parameters,
                     .timeout_s = timeout_of(group.work)};
      job.parameters["tenants"] = tenants / processes;
      if (processes > 1) {
        job.launcher = Launcher::torch_distributed;
        job.world_rank = rank;
      }
      confine(job, group);
      stage.jobs.push_back(std::move(job));
    }
  }
  return stage;
}

std::unique_ptr<Sharing> start_sharing(const Trial& trial, const Device& device,
                                       const std::vector<partition::Slice>& slices, launch::Interrupts& interrupts) {
  switch (trial.method()) {
    case results::SharingMethod::mig:
      return std::make_unique<MigSlices>(trial.layout, slices);
    case results::SharingMethod::mps:
      return std::make_unique<MpsClients>(device, interrupts);
    case results::SharingMethod::sm:
      return std::make_unique<SmPartitions>();
    case results::SharingMethod::time:
      break;
  }
  return std::make_unique<TimeSlicing>();
}

}  // namespace gpuvet::sweep
