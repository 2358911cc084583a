#include <fmt/format.h>

#include <algorithm>
#include <limits>

#include "machine/host_limits.hpp"
#include "workers/host/buffer.hpp"
#include "workers/host/linear_system.hpp"
#include "workers/host/openblas.hpp"
#include "workers/host/sizing.hpp"
#include "workers/sdk/benchmark.hpp"

namespace gpuvet::benchmarks {
namespace {

/// The buffer into which each of OpenBLAS's threads packs its blocks.
constexpr double workspace_bytes = 32 * mib;

int choose_threads(const sdk::Job& job, const host::Topology& topology, std::size_t cores) {
  const auto count = job.find<std::int64_t>("coreCount");
  if (!count) return static_cast<int>(cores);
  const auto usable = std::min<std::int64_t>(std::ssize(topology.cpus()), machine::usable_cpus());
  if (*count > usable) {
    throw sdk::JobError(return_code::invalid_argument,
                        fmt::format("coreCount is {}, but this job may use {} CPUs; lower it, or leave it out to fit "
                                    "the machine",
                                    *count, usable));
  }
  return static_cast<int>(*count);
}

std::size_t choose_order(const sdk::Job& job, int threads, std::optional<std::uint64_t> available_bytes) {
  const std::size_t order = job.find<std::size_t>("problemSize")
                                .value_or(host::default_order(static_cast<std::size_t>(threads), available_bytes));
  const double matrix_bytes = static_cast<double>(order) * static_cast<double>(order) * sizeof(double);
  // They pack a few panels at a time, so a small matrix leaves most of their buffers untouched.
  host::require_memory(fmt::format("problemSize {}", order),
                       matrix_bytes + std::min(threads * workspace_bytes, matrix_bytes / 2), available_bytes);
  return order;
}

void run(sdk::Job& job) {
  if (job.find<std::string>("cpu_arch")) job.note("cpu_arch has no effect: OpenBLAS detects the CPU");
  for (const char* name : {"blockSize", "blocks"}) {
    if (job.find<std::int64_t>(name)) job.note(fmt::format("{} has no effect: OpenBLAS picks its block size", name));
  }
  const host::Topology topology;
  std::vector<host::Cpu> cores = host::spread(topology.cpus(), machine::usable_cpus());
  const int wanted = choose_threads(job, topology, cores.size());
  const host::OpenBlas blas;
  const int threads = blas.use_threads(wanted);
  if (threads < wanted) job.note(fmt::format("this OpenBLAS runs only {} of the {} threads wanted", threads, wanted));
  const std::size_t order = choose_order(job, threads, topology.available_bytes({}));
  job.note(
      fmt::format("order {} on {} threads, with {}; on a CPU newer than the library these can be slow, and "
                  "OPENBLAS_CORETYPE picks others",
                  order, threads, blas.description()));

  cores.resize(std::min(cores.size(), static_cast<std::size_t>(threads)));
  host::Team team(topology, cores);
  const host::LinearSystem system(order, job.seed());
  const host::Buffer matrix(order * order * sizeof(double));
  std::vector<double> x(order);
  std::vector<double> failed_residuals;
  const auto solve = [&] {
    job.checkpoint();
    system.generate(team, matrix.as<double>(), x);
    const auto start = Clock::now();
    const bool solved = blas.solve(matrix.as<double>(), x);
    const Seconds time = since(start);
    const double residual = solved ? system.scaled_residual(team, x) : std::numeric_limits<double>::quiet_NaN();
    if (!host::residual_passes(residual)) failed_residuals.push_back(residual);
    return time.count();
  };

  sdk::Sampling sampling = job.sampling();
  sampling.statistic = sdk::Statistic::mean;
  const sdk::Measurement time = job.sample("time", sampling, [&](std::int64_t steps) {
    double total = 0;
    for (std::int64_t step = 0; step < steps; ++step) total += solve();
    return total / static_cast<double>(steps);
  });

  job.report("tests_pass", failed_residuals.empty() ? 1.0 : 0.0);
  if (!failed_residuals.empty()) {
    job.mismatch(
        fmt::format("{} solves failed HPL's test: the first has a scaled residual of {:.3g}, and the limit is {}",
                    failed_residuals.size(), failed_residuals.front(), host::residual_limit),
        failed_residuals.size());
    return;
  }
  job.report("time", time);
  std::vector<double> rates = time.samples;
  for (double& sample : rates) sample = system.operations() / sample / giga;
  job.report("throughput", sdk::summarize(std::move(rates), sdk::Statistic::rate));
}

}  // namespace

sdk::Benchmark cpu_hpl() {
  namespace parameter = sdk::parameter;
  return {
      .spec = {.name = "cpu-hpl",
               .summary = "Linpack on the host's CPUs: a dense solve in double precision by the system's OpenBLAS "
                          "(libopenblas.so.0), with HPL's residual test",
               .parameters =
                   {parameter::integer("problemSize", std::nullopt, 1,
                                       "Order n of the matrix, which takes 8 n^2 bytes. Unset: what the threads solve "
                                       "in a few seconds at most, within half of the free memory. Unless steps are "
                                       "set, there are at least four solves."),
                    parameter::integer("coreCount", std::nullopt, 1,
                                       "Threads. Unset: one for each usable physical core within the CPU quota."),
                    parameter::text("cpu_arch", std::nullopt, {"zen3", "zen4"},
                                    "Accepted for SuperBench's sake, with no effect: OpenBLAS detects the CPU."),
                    parameter::integer(
                        "blockSize", std::nullopt, 1,
                        "Accepted for SuperBench's sake, with no effect: OpenBLAS picks its block size."),
                    parameter::integer("blocks", std::nullopt, 1,
                                       "Accepted for SuperBench's sake, with no effect: only one block size is tried."),
                    parameter::warmup_steps("num_warmup"), parameter::measured_steps("num_steps"),
                    parameter::max_time(5), parameter::tolerance(1)},
               .metrics = {{"tests_pass", "", Better::higher,
                            "1 if the scaled residual of every solve is below 16; otherwise 0, and no other figure"},
                           {"time", "s", Better::lower, "Mean time to factorise and solve once, which is one step"},
                           {"throughput", "GFLOPS", Better::higher,
                            "HPL's count of 2/3 n^3 + 3/2 n^2 operations over that time"}}},
      .run = run,
  };
}

}  // namespace gpuvet::benchmarks
