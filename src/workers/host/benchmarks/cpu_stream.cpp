#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "machine/host_limits.hpp"
#include "workers/host/bandwidth.hpp"
#include "workers/host/sizing.hpp"
#include "workers/sdk/benchmark.hpp"

namespace gpuvet::benchmarks {
namespace {

using host::Kernel;

constexpr int array_count = 3;
constexpr std::array<std::pair<const char*, Kernel>, 4> kernels{
    {{"copy", Kernel::copy}, {"scale", Kernel::scale}, {"add", Kernel::add}, {"triad", Kernel::triad}}};

std::int64_t superbench_elements(const std::string& architecture) {
  if (architecture == "zen3") return 400'000'000;
  if (architecture == "zen4") return 800'000'000;
  return 120'000'000;
}

std::size_t choose_elements(const sdk::Job& job, const std::vector<host::Cpu>& cpus,
                            std::optional<std::uint64_t> available_bytes) {
  const auto size = job.find<std::int64_t>("array_size");
  const auto architecture = job.find<std::string>("cpu_arch");
  if (!size && !architecture) return host::default_array_bytes(cpus, array_count, available_bytes) / sizeof(double);
  const std::int64_t elements = size ? *size : superbench_elements(*architecture);
  host::require_memory(size ? fmt::format("array_size {}", elements) : "the array size of cpu_arch " + *architecture,
                       static_cast<double>(elements) * sizeof(double) * array_count, available_bytes);
  return static_cast<std::size_t>(elements);
}

std::vector<std::int64_t> listed(const sdk::Job& job, const char* name) {
  return job.find<std::vector<std::int64_t>>(name).value_or(std::vector<std::int64_t>{});
}

void report_times(sdk::Job& job, const std::string& kernel, double bytes, std::vector<double> samples) {
  for (double& sample : samples) sample = bytes / (sample * mega);
  const auto [shortest, longest] = std::ranges::minmax(samples);
  job.report(kernel + "_time_avg", sdk::summarize(std::move(samples), sdk::Statistic::mean));
  job.report(kernel + "_time_min", shortest);
  job.report(kernel + "_time_max", longest);
}

void run(sdk::Job& job) {
  const host::Topology topology;
  const int quota = machine::usable_cpus();
  const auto cores = listed(job, "cores");
  host::StreamsLayout layout{
      .cpus = cores.empty() ? host::spread(topology.cpus(), quota) : host::select_cpus(topology.cpus(), cores),
      .memory_nodes = host::select_nodes(topology.memory_nodes(), listed(job, "numa_mem_nodes"))};
  layout.elements = choose_elements(job, layout.cpus, topology.available_bytes(layout.memory_nodes));
  for (const auto& caveat : host::caveats(layout.cpus, quota, layout.elements * sizeof(double))) job.note(caveat);

  host::Streams streams(topology, layout, job.seed());
  job.report("threads", static_cast<double>(layout.cpus.size()));
  sdk::Sampling sampling = job.sampling();
  sampling.statistic = sdk::Statistic::highest;
  for (const auto& [name, kernel] : kernels) {
    const auto rate = host::measure_bandwidth(job, fmt::format("{}_throughput", name), sampling, streams, kernel);
    if (!rate) return;
    report_times(job, name, streams.bytes_moved(kernel), rate->samples);
  }
}

}  // namespace

sdk::Benchmark cpu_stream() {
  namespace parameter = sdk::parameter;
  return {
      .spec =
          {.name = "cpu-stream",
           .summary = "Host memory bandwidth by STREAM's copy, scale, add and triad, on pinned threads",
           .parameters = {parameter::integers(
                              "cores", {}, 0,
                              "Logical CPUs, by the kernel's numbers, that get one thread each. Unset: one for "
                              "each usable physical core within the CPU quota, spread over NUMA nodes and caches."),
                          parameter::integers(
                              "numa_mem_nodes", {}, 0,
                              "NUMA nodes to take the arrays from. Unset: each thread's part lies on its own node."),
                          parameter::integer(
                              "array_size", std::nullopt, 1,
                              "Doubles in each of the three arrays. Unset: as cpu_arch says, or else 4 times the "
                              "threads' last-level caches and at least 64 MiB, within half of the free memory."),
                          parameter::text(
                              "cpu_arch", std::nullopt, {"other", "zen3", "zen4", "neo2"},
                              "Only picks SuperBench's array size, unless array_size is given: 400 million doubles "
                              "for zen3, 800 million for zen4, 120 million for neo2 and other."),
                          parameter::warmup_steps("num_warmup"), parameter::measured_steps("num_steps"),
                          parameter::max_time(1), parameter::tolerance(0.5)},
           .metrics = {{"threads", "", Better::neither, "Number of threads"},
                       {"<kernel>_throughput", "MB/s", Better::higher,
                        "Rate of the best pass of copy or scale (2 arrays moved), or of add or triad (3 arrays)"},
                       {"<kernel>_time_avg", "s", Better::lower, "Mean time of a pass"},
                       {"<kernel>_time_min", "s", Better::lower, "Time of the fastest pass"},
                       {"<kernel>_time_max", "s", Better::lower, "Time of the slowest pass"}}},
      .run = run,
  };
}

}  // namespace gpuvet::benchmarks
