#include <fmt/format.h>

#include <algorithm>

#include "base/error.hpp"
#include "base/text.hpp"
#include "workers/sdk/benchmark.hpp"
#include "workers/tools/traffic.hpp"

namespace gpuvet::benchmarks {
namespace {

using Steps = std::vector<network::Step>;

constexpr std::size_t max_file_bytes = 256 * mib;
/// SuperBench's value for a pair that has failed.
constexpr double failed = -1;
/// A dead node fails all of its pairs, and the first few tell the story.
constexpr std::size_t most_told = 5;

network::Fabric fabric_of(sdk::Job& job, ranks::Peers& peers, const Json& guids_by_rank) {
  network::Guids guids;
  if (const auto file = job.find<std::string>("ibstat")) {
    guids = network::read_guids(read_user_text(*file, max_file_bytes), *file);
  } else {
    for (const auto& ranks : peers.nodes()) {
      guids[peers.member(ranks.front()).node] = guids_by_rank.at(static_cast<std::size_t>(ranks.front()));
    }
  }
  if (const auto file = job.find<std::string>("ibnetdiscover")) {
    return network::read_fabric(read_user_text(*file, max_file_bytes), *file, guids);
  }
  const Seconds timeout(job.get<double>("timeout"));
  peers.alone("ibnetdiscover", timeout);
  const tools::Outcome outcome = tools::run_tool(
      job, {.arguments = {tools::find_tool(job, "ibnetdiscover", "install the package infiniband-diags")},
            .timeout = timeout});
  outcome.require_success(return_code::tool_failed);
  return network::read_fabric(outcome.output, "the output of ibnetdiscover", guids);
}

Steps plan_steps(sdk::Job& job, ranks::Peers& peers, const Json& guids_by_rank) {
  std::vector<std::string> names;
  names.reserve(peers.nodes().size());
  for (std::size_t node = 0; node < peers.nodes().size(); ++node) names.push_back(tools::node_name(peers, node));
  Steps steps;
  if (const auto file = job.find<std::string>("config")) {
    steps = network::parse_steps(read_user_text(*file, max_file_bytes), *file, names.size());
  } else {
    const network::Pattern pattern{.type = network::parse_pattern_type(job.text("pattern")),
                                   .min_dist = job.get<int>("min_dist"),
                                   .max_dist = job.get<int>("max_dist")};
    const bool needs_fabric = pattern.type == network::PatternType::topo_aware;
    steps = network::steps_of(pattern, names, needs_fabric ? fabric_of(job, peers, guids_by_rank) : network::Fabric{});
  }
  if (steps.empty()) throw InputError("the pattern pairs no nodes");
  for (std::size_t step = 0; step < steps.size(); ++step) {
    if (std::ranges::any_of(steps[step], [](const network::Group& group) { return group.size() != 2; })) {
      throw InputError(fmt::format("step {} of `config` has a group that is not a pair 'server,client'", step + 1));
    }
  }
  return steps;
}

/// Rank 0 plans for all, since the files may be only on its node.
Steps agreed_steps(sdk::Job& job, ranks::Peers& peers) {
  const bool tells_guids = job.text("pattern") == "topo-aware" && peers.local_rank() == 0;
  const Json guids = peers.gather(tells_guids ? network::own_guids() : std::vector<std::string>{});
  Json plan;
  try {
    if (peers.rank() == 0) plan["steps"] = plan_steps(job, peers, guids);
  } catch (const InputError& error) {
    plan = {{"code", return_code::invalid_argument}, {"message", error.what()}};
  } catch (const sdk::JobError& error) {
    plan = {{"code", error.return_code()}, {"message", error.what()}};
  }
  plan = peers.broadcast(plan);
  if (!plan.contains("steps")) throw sdk::JobError(plan.at("code"), plan.at("message"));
  return plan.at("steps");
}

/// By node.
std::vector<int> lane_counts(ranks::Peers& peers, const tools::Lanes& lanes) {
  const Json by_rank = peers.all_gather(lanes.count());
  std::vector<int> counts;
  for (const auto& ranks : peers.nodes()) counts.push_back(by_rank.at(static_cast<std::size_t>(ranks.front())));
  return counts;
}

/// By the start of their metrics' names.
std::vector<std::pair<std::string, tools::Traffic>> tests_of(const sdk::Job& job) {
  std::vector<std::pair<std::string, tools::Traffic>> tests;
  for (const std::int64_t bytes : job.get<std::vector<std::int64_t>>("msg_size")) {
    for (const std::string& command : job.texts("command")) {
      tools::Perftest test{
          .bytes = bytes, .iterations = job.integer("iters"), .timeout = Seconds(job.get<double>("timeout"))};
      if (job.flag("bidirectional") && command.ends_with("_bw")) test.options = {"-b"};
      for (const std::string& direction : job.texts("direction")) {
        tests.emplace_back(fmt::format("{}_{}_{}", command, bytes, direction),
                           tools::Traffic{command, test, direction.starts_with("gpu"), direction.ends_with("gpu")});
      }
    }
  }
  return tests;
}

void tell(sdk::Job& job, const std::vector<Problem>& failures) {
  for (std::size_t at = 0; at < std::min(failures.size(), most_told); ++at) {
    job.problem(failures[at].return_code, failures[at].message);
  }
  if (failures.size() <= most_told) return;
  job.problem(failures[most_told].return_code,
              fmt::format("{} more failed; each has the value -1, and its nodes' output.log says why",
                          failures.size() - most_told));
}

void run(sdk::Job& job) {
  ranks::Peers peers(job);
  const tools::Lanes lanes(job, peers.local_size());
  if (peers.nodes().size() < 2) {
    throw InputError(
        "too few nodes: ib-traffic needs the mode mpi or torch.distributed on at least 2; for one "
        "machine there is ib-loopback");
  }
  const std::vector<int> counts = lane_counts(peers, lanes);
  const Steps steps = agreed_steps(job, peers);
  const auto names_gpu = [](const std::string& direction) { return direction != "cpu-to-cpu"; };
  if (peers.rank() == 0 && !job.find<std::string>("gpu_dev") &&
      std::ranges::any_of(job.texts("direction"), names_gpu)) {
    job.note("gpu_dev is unset, so as in SuperBench every direction uses host memory");
  }

  // Told only at the end, since the ranks are stopped soon after one of them has had a problem.
  std::vector<Problem> failures;
  for (const auto& [stem, traffic] : tests_of(job)) {
    const bool is_latency = tools::quantity_of(traffic.command) == tools::Quantity::latency;
    for (std::size_t step = 0; step < steps.size(); ++step) {
      job.progress(fmt::format("{}, step {} of {}", stem, step + 1, steps.size()));
      std::vector<tools::Stream> streams = tools::streams_of(steps[step], counts);
      tools::run_streams(job, peers, lanes, traffic, streams);
      if (peers.rank() != 0) continue;
      for (const tools::Stream& stream : streams) {
        const std::string& server = tools::node_name(peers, stream.server);
        const std::string& client = tools::node_name(peers, stream.client);
        job.report({.metric = fmt::format("{}_{}_{}:{}_{}:{}", stem, step, stream.pair, server, client, stream.lane),
                    .value = stream.value.value_or(failed),
                    .unit = is_latency ? "us" : "GB/s",
                    .better = is_latency ? Better::lower : Better::higher});
        if (stream.value) continue;
        failures.push_back({stream.failure.return_code, fmt::format("stream {} from {} to {} failed: {}", stream.lane,
                                                                    client, server, stream.failure.message)});
      }
    }
  }
  tell(job, failures);
}

}  // namespace

sdk::Benchmark ib_traffic() {
  using namespace sdk::parameter;
  const auto by_rank = [](const char* name, std::optional<std::string> fallback, const std::string& help) {
    return text(name, std::move(fallback), {}, help + " It may use $LOCAL_RANK and $((arithmetic)).");
  };
  constexpr const char* pair = "_<size>_<direction>_<step>_<pair>:<server>_<client>:<local rank>";
  return {
      .spec = {.name = "ib-traffic",
               .summary = "RDMA bandwidth and latency between pairs of nodes, through perftest",
               .parameters =
                   {texts("command", {"ib_write_bw"},
                          {"ib_write_bw", "ib_read_bw", "ib_send_bw", "ib_write_lat", "ib_read_lat", "ib_send_lat"},
                          "perftest's programs."),
                    at_most(2 * gib, integers("msg_size", {8 * mib}, 0,
                                              "Bytes in a message; 0 tries all, and gives the largest figure.")),
                    texts("direction", {"gpu-to-gpu"}, {"gpu-to-gpu", "cpu-to-gpu", "gpu-to-cpu", "cpu-to-cpu"},
                          "The client's memory, and the server's. Without `gpu_dev` both are the host's."),
                    integer("iters", 5000, 5, "Messages of each size."),
                    at_most(1e6, number("timeout", 120, 0.1, "Seconds after which a pair has failed.")),
                    by_rank("ib_dev", "mlx5_0", "The adapter, or `auto` for a stream on each active one."),
                    flag("set_ib_devices", "Each local rank takes the InfiniBand adapter with its index."),
                    by_rank("gpu_dev", std::nullopt, "The GPU's index, or `auto` for the one nearest to the adapter."),
                    by_rank("numa_dev", std::nullopt, "The NUMA node; unset or `auto`, the adapter's."),
                    flag("bidirectional", "Send both ways at once, and give the sum."),
                    text("pattern", "one-to-one", {"one-to-one", "one-to-many", "many-to-one", "topo-aware"},
                         "How nodes are paired."),
                    path("config", "Instead of a pattern, a file with a step on each line, such as 0,1;2,3."),
                    path("hostfile", "Accepted for SuperBench's sake: nodes are numbered in the order of their ranks."),
                    at_most(1000, integer("min_dist", 2, 1, "The fewest hops between a pair, for topo-aware.")),
                    at_most(1000, integer("max_dist", 6, 1, "The most hops between a pair, for topo-aware.")),
                    path("ibstat", "The nodes' GUIDs, for topo-aware; unset, they are gathered."),
                    path("ibnetdiscover", "That program's output, for topo-aware; unset, it is run."),
                    ranks::stall_timeout_parameter()},
               .metrics = {{std::string("ib_<operation>_bw") + pair, "GB/s", Better::higher,
                            "Average bandwidth; -1 for a pair that failed"},
                           {std::string("ib_<operation>_lat") + pair, "us", Better::lower,
                            "Average latency; -1 for a pair that failed"}},
               .needs = {{NeedKind::program, {"ib_write_bw"}}}},
      .run = run};
}

}  // namespace gpuvet::benchmarks
