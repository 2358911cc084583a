#pragma once

#include <cuda_runtime_api.h>

#include <cstddef>
#include <cstdint>

namespace gpuvet::gpu {

/// What one block did, and where. It starts out as zeros.
struct SmReport {
  /// Any one wrong bit in any result changes it.
  unsigned long long digest;
  std::uint32_t sm;
};

/// Every per-SM test has at least this many threads, and each of those at least this many results.
inline constexpr unsigned least_sm_threads = 128;
inline constexpr unsigned least_thread_results = 1024;

/// A fault that one SM makes in one of its results, before that is digested.
struct SmPlant {
  std::uint32_t sm = ~0U;
  unsigned thread = 0;
  unsigned result = 0;
  unsigned bit = 0;
};

/// The same work for every SM.
struct SmLaunch {
  unsigned blocks;
  /// More than half of an SM's shared memory, so that no two blocks share an SM.
  unsigned shared_bytes;
  SmReport* reports;
  SmPlant plant;
};

}  // namespace gpuvet::gpu
