#include <algorithm>
#include <numeric>
#include <random>

#include "workers/sdk/benchmark.hpp"

namespace gpuvet::benchmarks {
namespace {

void run(sdk::Job& job) {
  std::vector<std::int64_t> ordered(job.get<std::size_t>("count"));
  std::iota(ordered.begin(), ordered.end(), 0);
  std::mt19937_64 random(job.seed());

  job.measure("rate", job.sampling(), [&](std::int64_t steps) {
    Seconds took{0};
    for (std::int64_t step = 0; step < steps; ++step) {
      std::vector<std::int64_t> numbers = ordered;
      std::ranges::shuffle(numbers, random);
      const auto start = Clock::now();
      std::ranges::sort(numbers);
      took += since(start);
      if (numbers != ordered) job.mismatch("the numbers are not in order", 1);
    }
    return static_cast<double>(steps) * static_cast<double>(ordered.size()) / took.count();
  });
}

}  // namespace

sdk::Benchmark cpu_sort() {
  return {{.name = "cpu-sort",
           .summary = "How fast one core sorts random numbers",
           .parameters = {sdk::parameter::integer("count", 100000, 2, "Numbers to sort."),
                          sdk::parameter::measured_steps("num_steps"), sdk::parameter::max_time(1)},
           .metrics = {{"rate", "items/s", Better::higher, "Numbers sorted in a second"}}},
          run};
}

}  // namespace gpuvet::benchmarks
