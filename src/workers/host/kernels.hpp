#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

namespace gpuvet::host {

inline constexpr double stream_scalar = 3;

enum class Kernel {
  // STREAM's, with stores that bypass the cache.
  copy,   ///< c = a
  scale,  ///< b = 3 c
  add,    ///< c = a + b
  triad,  ///< a = b + 3 c
  read,   ///< Sums the bit patterns of a.
  // Ordinary stores to lines just read, so that the ratio of reads to writes is the same on every CPU.
  update_3_1,  ///< c = a + b - c
  update_2_1,  ///< c = a - c
  update_1_1,  ///< c = -c
};

/// How many arrays a pass reads, plus how many it writes.
int arrays_moved(Kernel kernel);

/// Each starts on a cache line. Those that a kernel does not use may be null.
struct Arrays {
  double* a = nullptr;
  double* b = nullptr;
  double* c = nullptr;
  std::size_t count = 0;
};

/// The baseline is SSE2 on x86-64, NEON on Arm, and the compiler's choice elsewhere.
enum class Instructions { baseline, avx, avx512 };

/// Those that this CPU has, the widest last.
std::vector<Instructions> supported_instructions();

/// One pass. Gives the sum of `read`, and zero for the others.
std::uint64_t run_kernel(Instructions instructions, Kernel kernel, const Arrays& arrays);

}  // namespace gpuvet::host
