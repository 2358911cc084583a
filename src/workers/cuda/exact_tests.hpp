#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "workers/cuda/kernels/tile.hpp"
#include "workers/cuda/kernels/units.hpp"
#include "workers/gpu/trial.hpp"

namespace gpuvet::gpu {

/// One test of `gpu-exact`.
struct ExactTest {
  std::string name;
  /// The part of an SM that it is about, as people name it.
  std::string unit;
  /// A product with a known answer, as opposed to the same work on every SM.
  bool is_gemm = false;
  /// A place in tile_kinds. Without one, it exercises `sm_unit`.
  std::optional<std::size_t> kind = {};
  SmUnit sm_unit = SmUnit::fp32;

  /// Of each result.
  unsigned result_bits() const;
  bool runs_in(int code_version) const { return !kind || tile_kinds.at(*kind).runs_in(code_version); }
};

/// Of all GPUs, in the order that they run.
std::vector<ExactTest> exact_tests();

/// What one round of one test came to.
struct ExactRound {
  std::vector<Fault> faults = {};
  /// Those that took part.
  std::vector<std::uint32_t> sms = {};
  /// What most SMs got, if the answer is not known beforehand.
  std::optional<std::uint64_t> digest = {};
};

/// Blames each SM that differs from the majority, or the whole GPU if there is none.
ExactRound compare_sms(const ExactTest& test, const std::vector<SmReport>& reports, const SmPlant& plant);

}  // namespace gpuvet::gpu
