#include "workers/tools/traffic.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "base/error.hpp"
#include "protocol/return_code.hpp"

namespace gpuvet::tools {
namespace {

/// Ranks tell each other of a stream as [its place, a port or a result, a return code, a message].
struct Word {
  double value = 0;
  Problem failure = {};
};

std::map<std::size_t, Word> words_in(const Json& of_ranks) {
  std::map<std::size_t, Word> words;
  for (const Json& of_rank : of_ranks) {
    for (const Json& word : of_rank) words[word.at(0)] = {word.at(1), {word.at(2), word.at(3)}};
  }
  return words;
}

/// This rank's part in a step.
class Part {
 public:
  Part(sdk::Job& job, ranks::Peers& peers, const Lanes& lanes, const Traffic& traffic,
       const std::vector<Stream>& streams)
      : job_(job), peers_(peers), lanes_(lanes), traffic_(traffic), streams_(streams) {}

  /// Gives their ports.
  Json start_servers() {
    Json said = Json::array();
    for (std::size_t at = 0; at < streams_.size(); ++at) {
      if (!is_mine(streams_[at].server, streams_[at])) continue;
      attempt(said, at, [&] {
        Perftest test = placed(streams_[at], traffic_.server_on_gpu);
        // It is ended once its client has.
        test.timeout.reset();
        servers_.try_emplace(at, test, label("server for", streams_[at].client, streams_[at]));
      });
    }
    for (auto& entry : servers_) {
      wait([&] { return entry.second.has_settled(); });
      attempt(said, entry.first, [&] { said.push_back({entry.first, entry.second.port(), 0, ""}); });
    }
    return said;
  }

  /// Gives their results.
  Json run_clients(const std::map<std::size_t, Word>& ports) {
    Json said = Json::array();
    std::map<std::size_t, Tool> clients;
    for (const auto& [place, port] : ports) {
      const std::size_t at = place;
      const Stream& stream = streams_.at(at);
      if (!is_mine(stream.client, stream) || port.failure.return_code != 0) continue;
      const int number = static_cast<int>(port.value);
      attempt(said, at, [&] {
        clients.try_emplace(at, client_of(placed(stream, traffic_.client_on_gpu),
                                          peers_.member(peers_.nodes().at(stream.server).front()).address, number,
                                          label("client of", stream.server, stream)));
      });
    }
    wait([&] { return std::ranges::count_if(clients, [](auto& entry) { return entry.second.advance(); }) == 0; });
    for (auto& entry : clients) {
      attempt(said, entry.first, [&] {
        const auto results = client_results(placed(streams_[entry.first], false), entry.second.finish());
        // Of all sizes SuperBench takes the largest value, for a latency too.
        const auto largest = *std::ranges::max_element(results, {}, [](const auto& row) { return row.second; });
        said.push_back({entry.first, largest.second, 0, ""});
      });
    }
    return said;
  }

  /// Gives the failures that they had by themselves.
  Json end_servers() {
    Json said = Json::array();
    for (auto& [at, server] : servers_) {
      if (const std::string failure = server.finish(job_, [&] { peers_.progress(); }); !failure.empty()) {
        said.push_back({at, 0, return_code::tool_failed, on_this_node(failure)});
      }
      peers_.progress();
    }
    return said;
  }

 private:
  bool is_mine(std::size_t node, const Stream& stream) const {
    return node == peers_.node() && stream.lane % peers_.local_size() == peers_.local_rank();
  }

  std::string label(const char* role, std::size_t other, const Stream& stream) const {
    return fmt::format("{} {}:{}", role, node_name(peers_, other), stream.lane);
  }

  std::string on_this_node(std::string_view message) const {
    return fmt::format("on {}, {}", node_name(peers_, peers_.node()), message);
  }

  Perftest placed(const Stream& stream, bool on_gpu) const {
    Perftest test = lanes_.place(traffic_.test, stream.lane, on_gpu);
    test.program = find_perftest(job_, traffic_.command);
    return test;
  }

  void attempt(Json& said, std::size_t at, const std::function<void()>& work) const {
    try {
      work();
    } catch (const sdk::JobError& error) {
      said.push_back({at, 0, error.return_code(), on_this_node(error.what())});
    } catch (const InputError& error) {
      said.push_back({at, 0, return_code::invalid_argument, on_this_node(error.what())});
    }
  }

  /// The programs have their own timeout, so waiting for them counts as progress.
  void wait(const std::function<bool()>& is_done) {
    wait_until(job_, [&] {
      peers_.checkpoint();
      peers_.progress();
      for (auto& entry : servers_) entry.second.advance();
      return is_done();
    });
  }

  sdk::Job& job_;
  ranks::Peers& peers_;
  const Lanes& lanes_;
  const Traffic& traffic_;
  const std::vector<Stream>& streams_;
  std::map<std::size_t, PerftestServer> servers_;
};

}  // namespace

const std::string& node_name(const ranks::Peers& peers, std::size_t node) {
  return peers.member(peers.nodes().at(node).front()).node;
}

std::vector<Stream> streams_of(const network::Step& step, const std::vector<int>& lane_counts) {
  std::vector<Stream> streams;
  for (std::size_t pair = 0; pair < step.size(); ++pair) {
    const std::size_t server = step[pair].at(0);
    const std::size_t client = step[pair].at(1);
    for (int lane = 0; lane < std::max(lane_counts.at(server), lane_counts.at(client)); ++lane) {
      streams.push_back({.pair = pair, .lane = lane, .server = server, .client = client});
    }
  }
  return streams;
}

void run_streams(sdk::Job& job, ranks::Peers& peers, const Lanes& lanes, const Traffic& traffic,
                 std::vector<Stream>& streams) {
  Part part(job, peers, lanes, traffic, streams);
  const auto ports = words_in(peers.all_gather(part.start_servers()));
  const auto results = words_in(peers.gather(part.run_clients(ports)));
  const auto server_failures = words_in(peers.gather(part.end_servers()));
  if (peers.rank() != 0) return;
  for (std::size_t at = 0; at < streams.size(); ++at) {
    const bool had_server = ports.at(at).failure.return_code == 0;
    const Word& word = had_server ? results.at(at) : ports.at(at);
    streams[at].failure = word.failure;
    if (word.failure.return_code == 0) {
      streams[at].value = word.value;
    } else if (had_server && server_failures.contains(at)) {
      streams[at].failure.message += "; " + server_failures.at(at).failure.message;
    }
  }
}

}  // namespace gpuvet::tools
