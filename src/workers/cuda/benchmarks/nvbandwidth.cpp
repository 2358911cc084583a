#include <fmt/format.h>

#include <algorithm>

#include "workers/cuda/nvbandwidth_cases.hpp"
#include "workers/cuda/pointer_chase.hpp"

namespace gpuvet::benchmarks {
namespace {

/// As in NVIDIA's tool.
constexpr std::int64_t copies_in_loop = 16;

sdk::Measurement measure_cell(sdk::Job& job, const std::string& metric, const gpu::TestCase& test,
                              const gpu::Cell& cell) {
  sdk::Sampling sampling = job.sampling("num_warmup", "num_loops");
  const sdk::Statistic average = test.is_latency ? sdk::Statistic::mean : sdk::Statistic::rate;
  sampling.statistic = job.flag("use_mean") ? average : sdk::Statistic::median;
  if (test.is_latency) return gpu::measure_load_latency(job, metric, sampling, cell.routes.front());

  gpu::CopyGroup group(job, cell.routes, test.engine, job.get<std::size_t>("buffer_size") * mib);
  auto rate = job.sample(metric, sampling, [&](std::int64_t loops) {
    const auto rates = group.run(loops * copies_in_loop);
    return cell.summed ? rates.total : rates.each.front();
  });
  group.verify();
  return rate;
}

/// False if this machine has nothing for the test to measure.
bool run_test(sdk::Job& job, const gpu::TestCase& test, const std::vector<gpu::Device>& devices) {
  const char* const kind = test.is_latency ? "lat" : "bw";
  const bool near_host = !job.flag("disable_affinity") && !job.find<int>("numa");
  auto cells = gpu::cells_of(test, devices, near_host);
  for (auto& cell : cells) std::erase_if(cell.routes, [](const gpu::Route& route) { return !gpu::connect({route}); });
  std::erase_if(cells, [](const gpu::Cell& cell) { return cell.routes.empty(); });

  double sum = 0;
  std::size_t measured = 0;
  for (const auto& cell : cells) {
    const std::string metric = fmt::format("{}_{}_{}", test.name, cell.position, kind);
    job.attempt(metric, [&] {
      gpu::turn_to(job, *cell.device, cell.peer);
      const auto figure = measure_cell(job, metric, test, cell);
      job.report(metric, figure);
      sum += figure.value;
      ++measured;
    });
  }
  if (measured > 0 && measured == cells.size()) {
    job.unwatch();
    job.report(fmt::format("{}_sum_{}", test.name, kind), sum);
  }
  return !cells.empty();
}

void run(sdk::Job& job) {
  const auto devices = gpu::chosen_devices(job);
  const auto asked = job.texts("test_cases");
  for (const auto& test : gpu::nvbandwidth_cases()) {
    if (!asked.empty() && std::ranges::find(asked, test.name) == asked.end()) continue;
    if (run_test(job, test, devices) || asked.empty()) continue;
    job.unwatch();
    job.problem(return_code::invalid_argument, test.name + " needs two GPUs with peer access");
  }
}

}  // namespace

sdk::Benchmark nvbandwidth() {
  namespace parameter = sdk::parameter;
  std::vector<std::string> names;
  for (const auto& test : gpu::nvbandwidth_cases()) names.push_back(test.name);
  return {
      {.name = "nvbandwidth",
       .summary = "The bandwidth and latency test cases of NVIDIA's nvbandwidth, on gpuvet's own copy engine",
       .needs_gpu = true,
       .parameters = {parameter::at_most(1 << 20, parameter::integer("buffer_size", 64, 1, "MiB in a copy.")),
                      parameter::texts("test_cases", {}, names, "Which to run; empty, all that this machine allows."),
                      parameter::measured_steps("num_loops"),
                      parameter::flag("skip_verification", "Accepted for SuperBench's sake: data is always checked."),
                      parameter::flag("disable_affinity", "Do not put host memory on each GPU's own NUMA node."),
                      parameter::flag("use_mean", "Report the mean of the loops instead of their median."),
                      parameter::warmup_steps("num_warmup"), gpu::devices_parameter(), parameter::max_time(0.5),
                      parameter::tolerance(0.2), gpu::slowdown_parameter()},
       .metrics = {{"<test>_sum_bw", "GB/s", Better::higher, "The sum of a test's figures"},
                   {"<test>_sum_lat", "ns", Better::lower, "The sum of a test's figures"},
                   {"<test>_<row>_<column>_bw", "GB/s", Better::higher,
                    "A loop is 16 copies. Two-way tests report the direction that the name gives"},
                   {"<test>_<row>_<column>_lat", "ns", Better::lower, "One dependent load, averaged over all SMs"}}},
      run};
}

}  // namespace gpuvet::benchmarks
