#include "workers/torch/tenants/company.hpp"

#include <c10/core/AutogradState.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "base/error.hpp"
#include "machine/host_limits.hpp"
#include "workers/torch/engine/memory.hpp"
#include "workers/torch/engine/site.hpp"
#include "workers/torch/tenants/premises.hpp"

namespace gpuvet::ml {
namespace {

/// Loading cuDNN and choosing its kernels for a large model makes no progress that could be told.
constexpr Seconds time_to_prepare{300};

void require_mps([[maybe_unused]] const std::optional<gpu::Device>& gpu) {
  int is_client = 0;
#ifndef GPUVET_HIP
  if (gpu) gpu::check(cudaDeviceGetAttribute(&is_client, cudaDevAttrMpsEnabled, gpu->ordinal), "ask about MPS");
#endif
  if (is_client != 0) return;
  throw sdk::JobError(return_code::exception,
                      "this process is no MPS client, so it would be time-sliced; check the daemon and "
                      "CUDA_MPS_PIPE_DIRECTORY");
}

void require_sense(const sdk::Job& job, int processes) {
  const std::int64_t tenants = job.integer("tenants");
  const auto sizes = std::ssize(job.get<std::vector<int>>("sm_count"));
  if (sizes > 0 && job.flag("no_gpu")) throw InputError("sm_count divides a GPU, so it cannot go with no_gpu");
  if (sizes > 0 && processes > 1) {
    throw InputError("SM partitions are disjoint only within one process; start one, and set tenants");
  }
  if (sizes > 1 && sizes != tenants) {
    throw InputError(
        fmt::format("sm_count has {} sizes for {} tenants; give one for all, or one each", sizes, tenants));
  }
  if (job.flag("neighbour") && tenants * processes < 2) {
    throw InputError("the neighbour is one of the tenants, so there must be at least two");
  }
}

}  // namespace

std::vector<ParameterSpec> company_parameters() {
  namespace parameter = sdk::parameter;
  return {
      parameter::at_most(
          64,
          parameter::integer("tenants", 1, 1, "In this process, each with its own weights. Joined ranks add theirs.")),
      parameter::at_most(1024, parameter::integers("sm_count", {}, 0,
                                                   "An SM partition for each tenant: one size for all, or one "
                                                   "each, where 0 takes the rest.")),
      parameter::number("memory_limit", std::nullopt, 0.001,
                        "The GiB that a tenant's tensors may take; unset, what is free."),
      parameter::flag("neighbour", "The last tenant is a heavy load, and the others are timed with and without it."),
      parameter::flag("require_mps", "Fail unless this process is an MPS client."),
      parameter::flag("no_gpu", "Run on the CPU."),
      gpu::device_parameter(),
      parameter::at_most(
          4096, parameter::integer("cpu_threads", std::nullopt, 1,
                                   "Each caller's; unset, they share the cores under no_gpu, and else have one.")),
      ranks::stall_timeout_parameter()};
}

Company::Company(sdk::Job& job, std::size_t callers) : job_(job), callers_(callers) {
  const ranks::Membership membership = ranks::read_membership(/*prefers_mpi=*/false);
  require_sense(job, membership.size);
  const auto tenants = job.get<std::size_t>("tenants");
  const int threads = job.request().proc_num * static_cast<int>(tenants * callers);
  std::optional<int> cpu_threads = job.find<int>("cpu_threads");
  if (!job.flag("no_gpu")) {
    Premises::reserve_queues(tenants * callers, job.flag("require_mps"));
    // Or each caller would copy its requests with a team of threads, which spin on every core between batches.
    cpu_threads = cpu_threads.value_or(1);
  }
  gpu_ = open_device(job, membership.local_rank, cpu_threads, threads);
  if (const int cores = machine::usable_cpus(); gpu_ && threads > cores && membership.rank == 0) {
    job.note(fmt::format("{} callers wait for the GPU on {} cores, so latencies include waiting for a core", threads,
                         cores));
  }
  if (job.flag("require_mps")) require_mps(gpu_);
  const std::vector<Lane> lanes = open_lanes(tenants);

  const bool has_neighbour = job.flag("neighbour") && membership.rank == membership.size - 1;
  const std::size_t measured = tenants - (has_neighbour ? 1 : 0);
  while (lanes_.size() < measured * callers) lanes_.push_back(lanes[lanes_.size()]);
  std::optional<double> limit = job.find<double>("memory_limit");
  if (limit) limit = (*limit * gib * static_cast<double>(measured)) + (has_neighbour ? Neighbour::bytes(device()) : 0);
  memory::limit(device(), limit);
  if (has_neighbour) neighbour_.emplace(device(), lanes[lanes_.size()]);
  meter_.emplace(gpu_ ? gpu_->uuid : "");
  crew_.emplace(lanes_.size());
  // Or LibTorch's one thread for each GPU would launch the eager backward passes of all tenants, in turn.
  crew_->run([](std::size_t) { c10::AutogradState::get_tls_state().set_multithreading_enabled(false); }, [] {});
  // This says `ready`, by when an MPS daemon must know the process.
  peers_.emplace(job, membership);
}

Company::~Company() {
  if (gpu_) c10::cuda::setCurrentCUDAStream(c10::cuda::getDefaultCUDAStream(device().index()));
}

at::Device Company::device() const { return torch_device(gpu_); }

std::vector<Lane> Company::open_lanes(std::size_t tenants) {
  std::vector<Lane> lanes(tenants * callers_);
  if (!gpu_) return lanes;
  auto sizes = job_.get<std::vector<int>>("sm_count");
  if (!sizes.empty()) sizes.resize(tenants, int{sizes[0]});
  const Premises& premises = Premises::of_process(*gpu_, sizes, tenants, callers_);
  for (std::size_t caller = 0; caller < lanes.size(); ++caller) lanes[caller] = premises.lane(caller);
  const std::vector<int>& real = premises.sm_counts();
  if (!real.empty()) sm_count_ = real[0];
  if (!std::ranges::equal(real, sizes, std::ranges::greater_equal())) {
    job_.note(fmt::format("the partitions have {} SMs, which is what this GPU can split off", fmt::join(real, ", ")));
  }
  return lanes;
}

std::size_t Company::all_tenants() const {
  return (job_.get<std::size_t>("tenants") * static_cast<std::size_t>(peers_->size())) -
         (job_.flag("neighbour") ? 1 : 0);
}

std::size_t Company::number_of(std::size_t tenant) const {
  return (job_.get<std::size_t>("tenants") * static_cast<std::size_t>(peers_->rank())) + tenant;
}

void Company::prepare(bool captures, const std::function<void(std::size_t)>& work) {
  for (std::size_t caller = 0; caller < lanes_.size(); ++caller) {
    peers_->checkpoint();
    peers_->alone("building a network", time_to_prepare);
    const auto in_lane = [&](std::size_t thread) {
      if (thread != caller) return;
      lanes_[caller].enter();
      work(caller);
      lanes_[caller].wait();
      lanes_[caller].leave();
    };
    captures ? in_lane(caller) : crew_->run(in_lane, [this] { peers_->checkpoint(); });
  }
}

Shift Company::run(const std::function<Json(std::size_t)>& work) {
  std::vector<Json> results(lanes_.size());
  // The driver may take long to answer, and the ranks would then not start together.
  meter_->begin();
  peers_->all_gather(nullptr);
  peers_->alone("a step of the model");
  const auto in_lane = [&](std::size_t caller) {
    lanes_[caller].enter();
    results[caller] = work(caller);
  };
  const auto watch = [this] {
    peers_->checkpoint();
    meter_->look(leads());
  };
  const bool fits = fits_in_memory([&] { crew_->run(in_lane, watch); });
  Shift shift;
  Json views = Json::array();
  for (const Json& rank : peers_->all_gather({{"results", results}, {"view", meter_->end()}, {"fits", fits}})) {
    if (!rank.at("fits").get<bool>()) throw TooCrowded();
    shift.results.insert(shift.results.end(), rank.at("results").begin(), rank.at("results").end());
    views.push_back(rank.at("view"));
  }
  shift.board = combine_views(views, job_.flag("require_mps") ? 1 : 0);
  return shift;
}

void Company::checkpoint() {
  peers_->progress();
  crew_->checkpoint();
}

bool Company::all(bool is_so_here) {
  const Json answers = peers_->all_gather(is_so_here);
  return std::ranges::all_of(answers, [](const Json& answer) { return answer.get<bool>(); });
}

bool Company::all_in_turn(const std::function<bool()>& is_so_here) {
  for (int rank = 0; rank < peers_->size(); ++rank) {
    if (!all(rank != peers_->rank() || is_so_here())) return false;
  }
  return true;
}

void Company::set_neighbour_busy(bool is_busy) {
  if (neighbour_) is_busy ? neighbour_->start() : neighbour_->stop();
  peers_->all_gather(nullptr);
}

}  // namespace gpuvet::ml
