#include <fmt/format.h>

#include <algorithm>

#include "base/text.hpp"
#include "workers/sdk/benchmark.hpp"
#include "workers/tools/adapter_choice.hpp"
#include "workers/tools/perftest.hpp"

namespace gpuvet::benchmarks {
namespace {

using Adapters = std::vector<machine::ListedAdapter>;

std::vector<std::size_t> every_active(sdk::Job& job, const Adapters& adapters) {
  std::vector<std::size_t> places;
  for (std::size_t place = 0; place < adapters.size(); ++place) {
    if (adapters[place].is_active) {
      places.push_back(place);
    } else {
      job.note(adapters[place].adapter.name + " has no active port, and is left out");
    }
  }
  if (places.empty()) {
    throw sdk::JobError(return_code::device_not_found, "this machine has no active InfiniBand or RoCE adapter");
  }
  return places;
}

std::vector<std::size_t> chosen(sdk::Job& job, const Adapters& adapters) {
  const auto name = job.find<std::string>("ib_dev");
  if (name == "all") return every_active(job, adapters);
  if (name == "auto") {
    const auto fabric = tools::fabric_adapters(adapters);
    const auto rank = static_cast<std::size_t>(job.request().rank);
    if (rank < fabric.size()) return {tools::adapter_named(adapters, fabric[rank].name)};
    throw sdk::JobError(
        return_code::device_not_found,
        fmt::format("this machine has {}, so none for rank {}; with ib_dev `all` one process tests each",
                    counted(fabric.size(), "active adapter"), rank));
  }
  if (name) return {tools::adapter_named(adapters, *name)};
  const auto listed = tools::listed_for_rank("IB_DEVICES");
  if (!listed) return {tools::adapter_at(adapters, job.integer("ib_index"))};
  const auto index = parse_integer(*listed);
  return {index ? tools::adapter_at(adapters, *index) : tools::adapter_named(adapters, *listed)};
}

std::map<std::int64_t, double> loop_back(sdk::Job& job, const tools::Perftest& test) {
  tools::PerftestServer server(test, "server");
  tools::wait_until(job, [&] { return server.has_settled(); });
  tools::Tool client(tools::client_of(test, "127.0.0.1", server.port(), "client"));
  tools::wait_until(job, [&] {
    server.advance();
    return !client.advance();
  });
  const std::string server_failure = server.finish(job);
  try {
    return tools::client_results(test, client.finish());
  } catch (const sdk::JobError& error) {
    if (server_failure.empty()) throw;
    throw sdk::JobError(error.return_code(), fmt::format("{}; as the server, {}", error.what(), server_failure));
  }
}

void measure(sdk::Job& job, const Adapters& adapters, std::size_t place, const std::string& verb) {
  const machine::Adapter& adapter = adapters[place].adapter;
  if (!adapters[place].is_active) {
    throw sdk::JobError(return_code::device_not_found, "it has no active port; `gpuvet node health` says more");
  }
  std::optional<int> numa_node = tools::listed_numa_node();
  if (!numa_node && !job.find<int>("numa")) numa_node = tools::numa_node_near(adapter);
  const tools::Perftest test{.program = tools::find_perftest(job, fmt::format("ib_{}_bw", verb)),
                             .adapter = adapter.name,
                             .adapter_port = adapter.port,
                             .bytes = job.find<std::int64_t>("msg_size").value_or(0),
                             .iterations = job.integer("iters"),
                             .options = {"-x", std::to_string(job.integer("gid_index"))},
                             .numa_node = numa_node};
  job.progress(fmt::format("{} on {}", verb, adapter.name));
  for (const auto& [bytes, rate] : loop_back(job, test)) {
    job.report(fmt::format("ib_{}_bw_{}:{}", verb, bytes, place), rate);
  }
}

void run(sdk::Job& job) {
  const Adapters adapters = tools::own_adapters();
  const std::vector<std::size_t> places = chosen(job, adapters);
  job.start_together();
  for (const std::size_t place : places) {
    for (const std::string& verb : job.texts("commands")) {
      job.attempt(adapters[place].adapter.name, [&] { measure(job, adapters, place, verb); });
    }
  }
}

}  // namespace

sdk::Benchmark ib_loopback() {
  using namespace sdk::parameter;
  return {.spec = {.name = "ib-loopback",
                   .summary = "RDMA bandwidth of an adapter to itself, through perftest",
                   .parameters = {integer("ib_index", 0, 0,
                                          "The adapter, counted among the InfiniBand ones in the order of their names. "
                                          "IB_DEVICES, a comma list by rank, overrides it."),
                                  text("ib_dev", std::nullopt, {},
                                       "Instead of an index: an adapter's name, `auto` for an active one by rank, or "
                                       "`all` for every active one in turn."),
                                  texts("commands", {"write"}, {"write", "read", "send"}, "The operations to measure."),
                                  at_most(2 * gib, integer("msg_size", std::nullopt, 1,
                                                           "Bytes in a message; unset, 2 bytes to 8 MiB.")),
                                  integer("iters", 20000, 5, "Messages of each size."),
                                  integer("gid_index", 0, 0, "Which of the port's GIDs to use.")},
                   .metrics = {{"ib_<command>_bw_<bytes>:<ib_index>", "GB/s", Better::higher, "Average bandwidth"}},
                   .needs = {{NeedKind::program, {"ib_write_bw"}}}},
          .run = run};
}

}  // namespace gpuvet::benchmarks
