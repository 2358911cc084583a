#include "workers/torch/tenants/premises.hpp"

#include <algorithm>
#include <cstdlib>
#include <string>

#include "base/error.hpp"

namespace gpuvet::ml {

// Streams that share a hardware queue wait for each other, even in different partitions, and there are 8 by default.
void Premises::reserve_queues(std::size_t lanes, bool is_mps_client) {
  constexpr std::size_t most = 32;
  // An MPS server has only so many for all of its clients.
  const std::string queues = std::to_string(is_mps_client ? std::min(lanes, most) : most);
  if (lanes > 1 && ::setenv("CUDA_DEVICE_MAX_CONNECTIONS", queues.c_str(), /*replace=*/0) != 0) {
    throw_errno("cannot set CUDA_DEVICE_MAX_CONNECTIONS");
  }
}

const Premises& Premises::of_process(const gpu::Device& gpu, const std::vector<int>& sm_counts, std::size_t tenants,
                                     std::size_t callers) {
  static const Premises* const premises = new Premises(gpu, sm_counts, tenants, callers);
  return *premises;
}

Premises::Premises(const gpu::Device& gpu, const std::vector<int>& sm_counts, std::size_t tenants,
                   std::size_t callers) {
  // The groups that the driver makes leave some SMs over, so the whole GPU is no partition.
  if (sm_counts == std::vector{0} || sm_counts == std::vector{gpu.sm_count}) {
    sm_counts_ = {gpu.sm_count};
  } else if (!sm_counts.empty()) {
    partitions_.emplace(gpu, sm_counts);
    while (sm_counts_.size() < tenants) sm_counts_.push_back(partitions_->sm_count(sm_counts_.size()));
  }
  const auto device = static_cast<c10::DeviceIndex>(gpu.ordinal);
  for (std::size_t caller = 0; caller < tenants * callers; ++caller) {
    const std::size_t tenant = caller / callers;
    if (partitions_) {
      lanes_.emplace_back(partitions_->add_stream(tenant), device, [this, tenant] { partitions_->enter(tenant); });
    } else {
      lanes_.emplace_back(streams_.emplace_back().get(), device);
    }
  }
}

}  // namespace gpuvet::ml
