#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "workers/gpu/kernels/damage.hpp"
#include "workers/sdk/benchmark.hpp"

// What the benchmarks that look for wrong answers share: how long they run, on which data, and what they report.

namespace gpuvet::gpu {

/// `time`, `time_share`, `part`, `seed` and `plant`, which trial_of reads, after the benchmark's `own`.
std::vector<ParameterSpec> with_trial_parameters(double default_seconds, std::vector<ParameterSpec> own);
/// `rounds`, which run_rounds reads.
ParameterSpec rounds_parameter();

struct Trial {
  Seconds time;
  /// Each round has the seed after that of the one before, so any round can be replayed by itself.
  std::uint64_t first_seed;
  bool plants;
};

/// Notes the seed, and any planting.
Trial trial_of(sdk::Job& job);

/// Does at least one round. `round` takes its seed and gives a rate, which is what is measured.
sdk::Measurement run_rounds(sdk::Job& job, const Trial& trial, const std::string& label,
                            const std::function<double(std::uint64_t seed)>& round);

/// Where to plant a fault among `values` of `bits` each. Rounds that follow each other go through all the bits.
BitPlace place_to_plant(std::uint64_t seed, std::uint64_t values, unsigned bits);

/// Wrong values that one comparison found.
struct Fault {
  std::string message;
  std::uint64_t count = 1;
  /// See Mismatch::detail.
  Json detail = Json::object();
  /// Whether it is the fault that was planted, located rightly, and no more than that.
  bool is_planted = false;
};

/// Fails the watched GPU. `replay` has the parameters that repeat the work.
void report_fault(sdk::Job& job, Fault fault, const std::string& replay);

/// The digests of all rounds so far, folded together.
class AnswerChain {
 public:
  /// Gives the chain after each of 16 rounds, and then eight times in each doubling, so that GPUs which got unequally
  /// far still have answers in common.
  std::optional<std::uint64_t> add(std::uint64_t digest);
  std::int64_t rounds() const { return static_cast<std::int64_t>(rounds_); }

 private:
  std::uint64_t rounds_ = 0;
  std::uint64_t chain_ = 0;
};

}  // namespace gpuvet::gpu
