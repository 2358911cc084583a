#include <fmt/format.h>

#include <algorithm>

#include "base/environment.hpp"
#include "base/names.hpp"
#include "machine/amd_cards.hpp"
#include "workers/ranks/peers.hpp"
#include "workers/ranks/sweep_plan.hpp"
#include "workers/rocm/programs.hpp"
#include "workers/rocm/rccl_output.hpp"
#include "workers/sdk/benchmark.hpp"

namespace gpuvet::benchmarks {
namespace {

/// In the order of ranks::operation_names.
constexpr std::array<std::string_view, ranks::collective_count> programs{
    "all_reduce_perf", "all_gather_perf", "broadcast_perf", "reduce_perf", "reduce_scatter_perf", "alltoall_perf"};

std::int64_t number_in(const char* variable, std::int64_t alone) {
  return parse_integer(environment_variable(variable).value_or("")).value_or(alone);
}

std::int64_t gpus_for_each(const sdk::Job& job) {
  const std::string asked = job.find<std::string>("ngpus").value_or(
      job.request().proc_num == 1 && number_in("OMPI_COMM_WORLD_SIZE", 1) == 1 ? "auto" : "1");
  const std::int64_t share = std::ssize(machine::visible_amd_gpus()) / number_in("OMPI_COMM_WORLD_LOCAL_SIZE", 1);
  return parse_integer(asked).value_or(std::max<std::int64_t>(share, 1));
}

void report(sdk::Job& job, const rocm::RcclReport& found) {
  const std::string place = ranks::place_in_pattern();
  if (found.ranks == 1) job.note("one rank alone crosses no link, so these are the figures of a local copy");
  for (const rocm::RcclRow& row : found.rows) {
    const rocm::RcclTiming& timing = job.flag("in_place") ? row.in_place : row.out_of_place;
    const auto stem = fmt::format("{}_{}{}{}", job.text("operation"), place, place.empty() ? "" : ":", row.bytes);
    job.report(stem + "_busbw", timing.busbw);
    job.report(stem + "_algbw", timing.algbw);
    job.report(stem + "_time", timing.time_us);
  }
}

void require_as_asked(const sdk::Job& job, const rocm::RcclReport& found, std::int64_t ranks) {
  if (found.ranks != ranks) {
    throw tools::UnknownOutput(fmt::format(
        "it lists {} GPUs where {} should take part; under mpi it must be built with MPI=1", found.ranks, ranks));
  }
  // For a type that it does not know, it takes another.
  if (const std::string& type = found.rows.front().type; type != job.text("data_type")) {
    throw tools::UnknownOutput(
        fmt::format("its type is {}, and {} was asked for", printable(type), job.text("data_type")));
  }
}

void run(sdk::Job& job) {
  const ranks::Sweep sweep = ranks::sweep_of(job);
  if (sweep.plants) throw InputError("rccl-tests cannot plant a fault");
  if (number_in("WORLD_SIZE", 1) > number_in("OMPI_COMM_WORLD_SIZE", 1)) {
    throw InputError("rccl-tests joins its ranks only through MPI; use the mode mpi");
  }
  const fs::path program = rocm::find_program(job, std::string(name_of(sweep.operation, programs)), "build rccl-tests");
  const std::int64_t gpus = gpus_for_each(job);
  std::vector<std::string> arguments{program};
  const auto add = [&](const char* option, const auto& value) {
    arguments.insert(arguments.end(), {option, fmt::format("{}", value)});
  };
  add("-b", sweep.min_bytes);
  add("-e", sweep.max_bytes);
  add("-f", sweep.step_factor);
  add("-g", gpus);
  add("-c", job.integer("check"));
  add("-n", sweep.iterations);
  add("-w", sweep.warmup_iterations);
  add("-d", job.text("data_type"));
  // Older releases lack the option.
  if (job.integer("graph_iters") > 0) add("-G", job.integer("graph_iters"));

  job.start_together();
  // This process never starts MPI, so its child takes its place among the ranks.
  const tools::Outcome outcome = tools::run_tool(job, {.arguments = arguments, .timeout = rocm::program_timeout});
  const bool reports = number_in("OMPI_COMM_WORLD_RANK", 0) == 0;
  // Wrong values make it exit with 1, and are a fault of the machine and not of the run.
  if (!reports || !outcome.says("Out of bounds values")) outcome.require_success(return_code::tool_failed);
  if (!reports) return;
  try {
    const rocm::RcclReport found = rocm::parse_rccl_tests(outcome.output);
    if (found.wrong_values > 0) {
      job.mismatch(
          job.text("operation") + " left wrong values; the fault may lie in any rank or in a link between them",
          found.wrong_values);
      return;
    }
    outcome.require_success(return_code::tool_failed);
    require_as_asked(job, found, gpus * number_in("OMPI_COMM_WORLD_SIZE", 1));
    report(job, found);
  } catch (const tools::UnknownOutput& error) {
    throw tools::unreadable(program.filename().string(), error);
  }
}

}  // namespace

sdk::Benchmark rccl_bw() {
  namespace parameter = sdk::parameter;
  constexpr std::ptrdiff_t types_before_fp8 = 10;
  ParameterSpec ngpus = parameter::text(
      "ngpus", std::nullopt, {},
      "GPUs for each process, or `auto` for its share of all; unset, all for a lone process, and else 1.");
  ngpus.pattern = "auto|[1-9][0-9]{0,3}";
  std::vector<ParameterSpec> parameters = ranks::with_sweep_parameters(
      {ranks::operation_names.begin(), ranks::operation_names.begin() + ranks::collective_count},
      {ranks::type_names.begin(), ranks::type_names.begin() + types_before_fp8}, "8G",
      {ngpus,
       parameter::integer("graph_iters", 0, 0, "Above 0, the timed calls make a HIP graph, which runs so many times."),
       parameter::integer("check", 1, 0, "0 leaves the results unchecked.")});
  for (ParameterSpec& one : parameters) {
    if (one.name == "maxbytes") one.help = "The last size. rccl-tests lowers it where memory is short.";
    if (one.name == "plant") one.help = "Not offered: the job reports an error.";
    if (one.name == "stall_timeout") one.help = "Unused: give the benchmark a `timeout`.";
  }
  return {{.name = "rccl-bw",
           .summary = "RCCL's collectives over a sweep of sizes, through rccl-tests",
           .needs_gpu = true,
           .parameters = parameters,
           .metrics = ranks::sweep_metrics()},
          run};
}

}  // namespace gpuvet::benchmarks
