#include <fmt/format.h>

#include <set>
#include <utility>

#include "base/text.hpp"
#include "workers/cuda/memory_test.hpp"
#include "workers/gpu/device.hpp"

namespace gpuvet::benchmarks {
namespace {

/// The driver needs a little for itself while the test runs.
constexpr double default_percent = 97;
/// An integrated GPU's free memory is the host's.
constexpr double integrated_percent = 50;
/// What may be missing of the share asked for.
constexpr double slack_percent = 2;

double percent_to_test(const sdk::Job& job, const gpu::Device& device) {
  int is_integrated = 0;
  gpu::check(cudaDeviceGetAttribute(&is_integrated, cudaDevAttrIntegrated, device.ordinal), "read a GPU's properties");
  return job.find<double>("percent").value_or(is_integrated != 0 ? integrated_percent : default_percent);
}

/// The account of all rounds. The first fault of each pattern is told in full.
struct Record {
  std::uint64_t rounds = 0;
  std::uint64_t words = 0;
  std::uint64_t bits = 0;
  std::uint64_t plants_found = 0;
  std::set<std::pair<std::string, bool>> told;

  void add(sdk::Job& job, const std::string& pattern, std::uint64_t seed, gpu::Fault fault) {
    if (words == 0) {
      job.report("first_bad_address", fault.detail.at("address").get<double>());
      job.report("first_bad_bit", fault.detail.at("bit").get<double>());
    }
    words += fault.count;
    bits += fault.detail.at("wrong_bits").get<std::uint64_t>();
    plants_found += fault.is_planted ? 1 : 0;
    if (!told.emplace(pattern, fault.is_planted).second) return;
    fault.message = fmt::format("in the {} pattern, {}", pattern, fault.message);
    fault.detail.update({{"test", pattern}, {"seed", seed}});
    gpu::report_fault(job, std::move(fault), fmt::format("--patterns {} --seed {} --rounds 1", pattern, seed));
  }
};

void run(sdk::Job& job) {
  const gpu::Device device = gpu::chosen_device(job);
  const gpu::Trial trial = gpu::trial_of(job);
  const auto asked = job.texts("patterns");
  const auto patterns = asked.empty() ? gpu::memory_pattern_names() : asked;
  const double percent = percent_to_test(job, device);
  const auto free_bytes = static_cast<double>(gpu::free_memory_bytes());
  gpu::MemoryTest test(static_cast<std::size_t>(free_bytes * percent / 100));

  Record record;
  const auto bandwidth = gpu::run_rounds(job, trial, "testing memory", [&](std::uint64_t seed) {
    gpu::MemoryPass all;
    for (const std::string& pattern : patterns) {
      gpu::MemoryPass pass = test.run(pattern, seed, trial.plants);
      for (gpu::Fault& fault : pass.faults) record.add(job, pattern, seed, std::move(fault));
      all.bytes += pass.bytes;
      all.time += pass.time;
    }
    ++record.rounds;
    return all.bytes / all.time.count() / giga;
  });

  const auto tested = static_cast<double>(test.bytes());
  const double coverage = 100 * tested / free_bytes;
  job.note(fmt::format("{:.1f} GiB of the {:.1f} that were free went through {} round{} of {}", tested / gib,
                       free_bytes / gib, record.rounds, record.rounds == 1 ? "" : "s", join(patterns, ", ")));
  job.report("bw", bandwidth);
  if (device.pin_rate_gbps) job.report("bw_ratio", sdk::scaled(bandwidth, 100 / *device.pin_rate_gbps));
  job.report("tested_memory", tested / gib);
  job.report("coverage", coverage);
  job.report("rounds", static_cast<double>(record.rounds));
  job.report("wrong_words", static_cast<double>(record.words));
  job.report("wrong_bits", static_cast<double>(record.bits));
  if (trial.plants) {
    job.report("memory_planted", static_cast<double>(record.rounds * patterns.size()));
    job.report("memory_found", static_cast<double>(record.plants_found));
  }
  if (coverage < percent - slack_percent) {
    job.problem(return_code::exception, fmt::format("only {:.0f}% of the free memory could be allocated", coverage));
  }
}

}  // namespace

sdk::Benchmark gpu_memtest() {
  namespace parameter = sdk::parameter;
  const auto patterns = gpu::memory_pattern_names();
  return {{.name = "gpu-memtest",
           .summary = "Memory errors, from address, moving-inversion and random patterns over the free memory",
           .needs_gpu = true,
           .launch = Launch::each_gpu,
           .parameters = gpu::with_trial_parameters(
               3, {parameter::texts("patterns", patterns, patterns, "Those of each round."),
                   parameter::at_most(100, parameter::number("percent", std::nullopt, 1,
                                                             "Of the free memory; unset, 97, or 50 where the GPU "
                                                             "shares the host's.")),
                   gpu::device_parameter(), gpu::rounds_parameter()}),
           .metrics = {{"wrong_words", "count", Better::lower, "Readings of a 64-bit word that were wrong"},
                       {"wrong_bits", "count", Better::lower, "The wrong bits in those"},
                       {"first_bad_address", "B", Better::neither, "After a fault: its offset in the tested memory"},
                       {"first_bad_bit", "bit", Better::neither, "After a fault: its bit, from 0 to 63"},
                       {"tested_memory", "GiB", Better::higher, "The memory that was tested"},
                       {"coverage", "%", Better::higher, "The same, of what was free"},
                       {"rounds", "count", Better::neither, "How often each pattern ran"},
                       {"bw", "GB/s", Better::higher, "Bytes read and written, over the time of the sweeps"},
                       {"bw_ratio", "%", Better::higher, "The same, of the pin rate"},
                       {"memory_planted", "count", Better::neither, "With `plant`: the bits flipped"},
                       {"memory_found", "count", Better::neither, "With `plant`: those found, at the right place"}}},
          run};
}

}  // namespace gpuvet::benchmarks
