#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <set>

#include "machine/host_limits.hpp"
#include "machine/numa.hpp"
#include "workers/host/bandwidth.hpp"
#include "workers/host/chain.hpp"
#include "workers/host/sizing.hpp"
#include "workers/sdk/benchmark.hpp"

namespace gpuvet::benchmarks {
namespace {

using host::Cpu;
using host::Kernel;

/// Several milliseconds of chasing.
constexpr std::uint64_t hops_per_step = 65536;
constexpr std::array<std::pair<const char*, Kernel>, 5> mixes{{{"all_reads", Kernel::read},
                                                               {"3_1_reads-writes", Kernel::update_3_1},
                                                               {"2_1_reads-writes", Kernel::update_2_1},
                                                               {"1_1_reads-writes", Kernel::update_1_1},
                                                               {"stream-triad_like", Kernel::triad}}};

class MemoryTests {
 public:
  explicit MemoryTests(sdk::Job& job) : job_(job), sampling_(job.sampling("num_warm_up", "num_loops")) {}

  void run(const std::string& test) {
    if (test == "max_bandwidth") {
      job_.attempt(test, [&] { max_bandwidth(); });
      return;
    }
    const std::vector<int> nodes = machine::usable_numa_nodes();
    bool any_row = false;
    for (const int from : nodes) {
      std::vector<Cpu> cpus = topology_.cpus();
      std::erase_if(cpus, [&](const Cpu& cpu) { return cpu.node != from; });
      if (cpus.empty()) {
        note_once(fmt::format("this job may use no CPU of NUMA node {}, so no figure starts from there", from));
        continue;
      }
      any_row = true;
      for (const int to : nodes) {
        const std::string cell = fmt::format("mem_{}_numa_{}_{}", test, from, to);
        job_.attempt(cell, [&] {
          if (test == "bandwidth_matrix") {
            bandwidth(cell + "_bw", host::spread(cpus, quota_), to);
          } else {
            latency(cell + "_lat", cpus.back(), to);
          }
        });
      }
    }
    if (!any_row) job_.problem(return_code::exception, test + ": no NUMA node has both CPUs and memory for this job");
  }

 private:
  void note_once(const std::string& message) {
    if (noted_.insert(message).second) job_.note(message);
  }

  std::size_t choose_bytes(const std::vector<Cpu>& cpus, double copies, const std::vector<int>& nodes) {
    const auto available = topology_.available_bytes(nodes);
    const auto size = job_.find<std::int64_t>("size");
    if (size) host::require_memory(fmt::format("size {}", *size), static_cast<double>(*size) * copies, available);
    const auto bytes = size ? static_cast<std::size_t>(*size) : host::default_array_bytes(cpus, copies, available);
    for (const std::string& caveat : host::caveats(cpus, quota_, bytes)) note_once(caveat);
    return bytes;
  }

  void bandwidth(const std::string& metric, const std::vector<Cpu>& cpus, int node) {
    const std::size_t elements = choose_bytes(cpus, 1, {node}) / sizeof(double);
    host::Streams streams(topology_, {.cpus = cpus, .elements = elements, .memory_nodes = {node}, .read_only = true},
                          job_.seed());
    host::measure_bandwidth(job_, metric, sampling_, streams, Kernel::read);
  }

  void max_bandwidth() {
    const std::vector<Cpu> cpus = host::spread(topology_.cpus(), quota_);
    host::Streams streams(topology_, {.cpus = cpus, .elements = choose_bytes(cpus, 3, {}) / sizeof(double)},
                          job_.seed());
    for (const auto& [name, kernel] : mixes) {
      const std::string metric = fmt::format("mem_max_bandwidth_{}_bw", name);
      if (!host::measure_bandwidth(job_, metric, sampling_, streams, kernel)) return;
    }
  }

  void latency(const std::string& metric, const Cpu& cpu, int node) {
    host::Buffer buffer(choose_bytes({cpu}, host::Chain::overhead, {node}));
    buffer.place(topology_, {node}, cpu);
    host::Team team(topology_, {cpu});
    std::unique_ptr<host::Chain> chain;
    team.run([&](std::size_t) { chain = std::make_unique<host::Chain>(buffer.as<std::uint64_t>(), job_.seed()); });

    std::uint64_t lost = 0;
    sdk::Sampling sampling = sampling_;
    sampling.statistic = sdk::Statistic::mean;
    const sdk::Measurement measurement = job_.sample(metric, sampling, [&](std::int64_t steps) {
      const std::uint64_t hops = hops_per_step * static_cast<std::uint64_t>(steps);
      const Seconds time = team.run([&](std::size_t) { lost += chain->chase(hops) ? 0U : 1U; });
      return time.count() * giga / static_cast<double>(hops);
    });
    if (lost > 0) {
      job_.mismatch(fmt::format("{}: {} pointer chases through host memory ended in the wrong place", metric, lost),
                    lost);
    } else {
      job_.report(metric, measurement);
    }
  }

  sdk::Job& job_;
  sdk::Sampling sampling_;
  host::Topology topology_;
  int quota_ = machine::usable_cpus();
  std::set<std::string> noted_;
};

void run(sdk::Job& job) {
  MemoryTests tests(job);
  std::set<std::string> done;
  for (const std::string& test : job.texts("tests")) {
    if (done.insert(test).second) tests.run(test);
  }
}

}  // namespace

sdk::Benchmark cpu_memory_bw_latency() {
  namespace parameter = sdk::parameter;
  return {
      .spec = {.name = "cpu-memory-bw-latency",
               .summary = "Host memory bandwidth and latency between every pair of NUMA nodes, and the bandwidth of "
                          "the whole machine under five mixes of reads and writes",
               .parameters =
                   {parameter::texts("tests", {"bandwidth_matrix"},
                                     {"bandwidth_matrix", "latency_matrix", "max_bandwidth"}, "The tests to run."),
                    parameter::integer("size", std::nullopt, 4 * kib,
                                       "Bytes in an array, which the threads divide; max_bandwidth has three. Unset: 4 "
                                       "times the threads' last-level caches and at least 64 MiB, within half of the "
                                       "free memory."),
                    parameter::warmup_steps("num_warm_up"), parameter::measured_steps("num_loops"),
                    parameter::flag("check_data", "Accepted for SuperBench's sake; the data is always checked."),
                    parameter::max_time(1), parameter::tolerance(0.5)},
               .metrics = {{"mem_bandwidth_matrix_numa_<from>_<to>_bw", "MB/s", Better::higher,
                            "Rate at which the physical cores of node <from> read the memory of node <to>; a step is "
                            "one pass over the array"},
                           {"mem_latency_matrix_numa_<from>_<to>_lat", "ns", Better::lower,
                            "Time that one core of node <from> waits for a random load from the memory of node <to>; "
                            "a step is 65536 dependent loads"},
                           {"mem_max_bandwidth_<mix>_bw", "MB/s", Better::higher,
                            "Bytes read and written by all physical cores, each in its own node's memory, for "
                            "all_reads, 3_1_reads-writes, 2_1_reads-writes, 1_1_reads-writes and stream-triad_like"}}},
      .run = run,
  };
}

}  // namespace gpuvet::benchmarks
