#include "judge/sharing/layouts.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/shell_words.hpp"

namespace gpuvet::sharing {
namespace {

using results::SweepPartition;

std::string share_name(SharingMethod method, const SweepPartition& partition) {
  switch (method) {
    case SharingMethod::time:
      return "time slicing";
    case SharingMethod::mps:
      return partition.thread_percent ? fmt::format("MPS {}%", *partition.thread_percent) : "MPS";
    case SharingMethod::mig:
      return partition.profile.empty() ? "MIG" : "MIG " + partition.profile;
    case SharingMethod::sm:
      break;
  }
  if (!partition.profile.empty()) return "SM partition like " + partition.profile;
  return partition.sm_count ? fmt::format("{}-SM partition", *partition.sm_count) : "SM partition";
}

Setup mig_setup(const std::string& gpu, const SweepLayout& layout) {
  std::string command = "gpuvet partition create --gpu " + shell_quote(gpu);
  for (int slice = 0; slice < layout.tenants; ++slice) command += ' ' + shell_quote(layout.partition.profile);
  // The layout is for the whole GPU, and a sweep leaves it with the slices that it had.
  return {"As root, make these its only slices, and give each tenant the UUID of one in CUDA_VISIBLE_DEVICES.",
          {command + " --replace --yes"}};
}

Setup mps_setup(const std::string& gpu, const SweepPartition& partition) {
  // The GPU's own folder, so that each GPU of a machine can have a daemon.
  const std::string folder = "/tmp/mps-" + gpu;
  Setup setup{.text = "Start the MPS daemon, and start each tenant with these variables.",
              .environment = {{"CUDA_VISIBLE_DEVICES", gpu}, {"CUDA_MPS_PIPE_DIRECTORY", folder}}};
  setup.commands = {"mkdir -p -m 700 " + shell_quote(folder),
                    fmt::format("{} CUDA_MPS_LOG_DIRECTORY={} nvidia-cuda-mps-control -d", setup.environment_line(),
                                shell_quote(folder))};
  if (partition.thread_percent) {
    setup.environment.emplace_back("CUDA_MPS_ACTIVE_THREAD_PERCENTAGE", std::to_string(*partition.thread_percent));
  }
  if (partition.memory_gib) setup.environment.push_back(mps_memory_limit(*partition.memory_gib));
  return setup;
}

}  // namespace

std::pair<std::string, std::string> mps_memory_limit(double memory_gib) {
  return {"CUDA_MPS_PINNED_DEVICE_MEM_LIMIT", fmt::format("0={:.0f}M", std::floor(memory_gib * 1024))};
}

std::string gpu_name(const results::SweepRecord& record, const std::string& uuid) {
  if (uuid.empty()) return "CPU";
  const auto gpu = std::ranges::find(record.gpus, uuid, &results::SweepGpu::uuid);
  return gpu != record.gpus.end() && gpu->index ? fmt::format("GPU {}", *gpu->index) : uuid;
}

std::string case_name(const results::SweepRecord& record, const Case& subject) {
  return fmt::format("{} {}{} on {}", subject.model, subject.workload,
                     subject.seq_len ? fmt::format(" at length {}", *subject.seq_len) : "",
                     gpu_name(record, subject.gpu));
}

std::string layout_name(const SweepLayout& layout) {
  if (layout.method == SharingMethod::time && layout.tenants == 1) return "undivided";
  return fmt::format("{} x{}", share_name(layout.method, layout.partition), layout.tenants);
}

std::string layout_name(const SweepJob& job) {
  if (job.purpose != SweepPurpose::mixed) return layout_name(job.layout);
  if (job.layout.method == SharingMethod::sm) return layout_name(job.layout) + " alone";
  return share_name(job.layout.method, job.layout.partition) + " among unlike jobs";
}

std::string point_name(const Case& subject, const Point& point) {
  const bool is_limit = subject.is_serving() && point.batch_size > 1;
  return fmt::format("{} {}{}", is_limit ? "batches up to" : "batch", point.batch_size,
                     point.rate ? fmt::format(" at {:g} requests/s each", *point.rate) : "");
}

std::string percentile_name(const Slo& target) { return fmt::format("p{:g}", target.percentile); }

std::string Setup::environment_line() const {
  std::string line;
  for (const auto& [name, value] : environment) {
    line += fmt::format("{}{}={}", line.empty() ? "" : " ", name, shell_quote(value));
  }
  return line;
}

Setup setup_of(const std::string& gpu, const SweepLayout& layout) {
  switch (layout.method) {
    case SharingMethod::time:
      return {layout.tenants == 1
                  ? "There is nothing to create: run one tenant on it, undivided."
                  : fmt::format("There is nothing to create: start {} processes on it, and they take turns.",
                                layout.tenants)};
    case SharingMethod::mps:
      return mps_setup(gpu, layout.partition);
    case SharingMethod::mig:
      return mig_setup(gpu, layout);
    case SharingMethod::sm:
      break;
  }
  return {"No command creates SM partitions: the tenants must share one process, with a CUDA green context each."};
}

}  // namespace gpuvet::sharing
