#pragma once

namespace gpuvet::gpu {

/// What a checking kernel found. The types are those of CUDA's 64-bit atomics.
struct Tally {
  unsigned long long wrong = 0;
  unsigned long long first_wrong = ~0ULL;
};

}  // namespace gpuvet::gpu
