#include "workers/torch/tenants/sm_partitions.hpp"

// A ROCm build has this in the place of ../sm_partitions.cpp, since HIP has no green contexts.
namespace gpuvet::ml {
namespace {

[[noreturn]] void refuse_partitions() {
  throw sdk::JobError(return_code::unsupported_architecture, "sm_count divides only NVIDIA GPUs; leave it out");
}

}  // namespace

struct SmPartitions::State {};

SmPartitions::SmPartitions(const gpu::Device& /*device*/, const std::vector<int>& /*sm_counts*/) {
  refuse_partitions();
}

SmPartitions::~SmPartitions() = default;

int SmPartitions::sm_count(std::size_t /*partition*/) const { refuse_partitions(); }

cudaStream_t SmPartitions::add_stream(std::size_t /*partition*/) { refuse_partitions(); }

void SmPartitions::enter(std::size_t /*partition*/) const { refuse_partitions(); }

}  // namespace gpuvet::ml
