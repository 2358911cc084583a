#include <fmt/format.h>

#include "base/environment.hpp"
#include "base/error.hpp"
#include "base/text.hpp"
#include "workers/sdk/benchmark.hpp"
#include "workers/tools/gpcnet_output.hpp"
#include "workers/tools/return_codes.hpp"
#include "workers/tools/tool.hpp"

namespace gpuvet::benchmarks {
namespace {

struct Gpcnet {
  const char* program;
  std::int64_t least_nodes;
  std::vector<Figure> (*parse)(std::string_view);
};

std::optional<std::int64_t> number_in(const char* variable) {
  return parse_integer(environment_variable(variable).value_or(""));
}

void run(sdk::Job& job, const Gpcnet& test) {
  const auto rank = number_in("OMPI_COMM_WORLD_RANK");
  if (!rank) {
    throw sdk::JobError(
        return_code::mpi_init,
        fmt::format("GPCNeT is an MPI program; run it from a suite with the mode mpi, on at least {} nodes",
                    test.least_nodes));
  }
  if (const auto nodes = number_in("NNODES").value_or(test.least_nodes); nodes < test.least_nodes) {
    throw InputError(fmt::format("too few nodes: GPCNeT's {} needs at least {}, and this job has {}", test.program,
                                 test.least_nodes, nodes));
  }
  const fs::path program = tools::find_tool(job, test.program, "build GPCNeT with this machine's Open MPI");
  job.start_together();
  // This process never starts MPI, so its child takes its place among the ranks.
  const tools::Outcome outcome = tools::run_tool(job, {.arguments = {program}});
  if (outcome.says("must be run on at least")) {
    throw InputError(
        fmt::format("too few nodes: GPCNeT's {} needs at least {}, and tells them apart by their host names",
                    test.program, test.least_nodes));
  }
  outcome.require_success(return_code::tool_failed);
  if (*rank != 0) return;
  try {
    for (const Figure& figure : test.parse(outcome.output)) job.report(figure.metric, figure.value);
  } catch (const tools::UnknownOutput& error) {
    throw tools::unreadable(test.program, error);
  }
}

ParameterSpec single_run() {
  using namespace sdk::parameter;
  return at_most(1, integer("run_count", 1, 1, "Always 1, since a rank can start MPI only once."));
}

}  // namespace

std::vector<sdk::Benchmark> gpcnet() {
  return {{.spec = {.name = "gpcnet-network-test",
                    .summary = "MPI latency and bandwidth of a quiet network, through GPCNeT, on 2 nodes or more",
                    .parameters = {single_run()},
                    .metrics = {{"rr_<kind>_lat_<column>", "us", Better::lower,
                                 "Latency round a random ring, two-sided or get; the column is avg or 99%"},
                                {"multiple_allreduce_time_<column>", "us", Better::lower,
                                 "Time of an all-reduce of 8 bytes"},
                                {"<test>_bw_<column>", "MiB/s", Better::higher,
                                 "Bandwidth of one rank: rr_two-sided, rr_put, rr_two-sided+sync, nat_two-sided or "
                                 "multiple_alltoall"}}},
           .run = [](sdk::Job& job) { run(job, {"network_test", 2, tools::parse_network_test}); }},
          {.spec = {.name = "gpcnet-network-load-test",
                    .summary = "How much congestion slows MPI traffic, through GPCNeT, on 10 nodes or more",
                    .parameters = {single_run()},
                    .metrics =
                        {{"<test>_x_<column>", "x", Better::lower,
                          "Factor by which rr_two-sided_lat, rr_two-sided+sync_bw or multiple_allreduce worsens; the "
                          "column is avg or 99%"}}},
           .run = [](sdk::Job& job) { run(job, {"network_load_test", 10, tools::parse_network_load_test}); }}};
}

}  // namespace gpuvet::benchmarks
