#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "workers/tools/perftest_output.hpp"
#include "workers/tools/tool.hpp"

namespace gpuvet::tools {

/// One end of a test. The other end must have the same size and counts.
struct Perftest {
  fs::path program;
  std::string adapter;
  std::optional<int> adapter_port = {};
  /// Zero for all sizes.
  std::int64_t bytes = 0;
  std::int64_t iterations = 0;
  /// Further arguments.
  std::vector<std::string> options = {};
  std::optional<int> numa_node = {};
  std::optional<Seconds> timeout = {};
};

/// Throws JobError.
fs::path find_perftest(const sdk::Job& job, const std::string& name);
Quantity quantity_of(const std::string& program);

/// The end that listens, on a free port.
class PerftestServer {
 public:
  PerftestServer(const Perftest& test, const std::string& label);

  /// Whether a client may connect now, or never will. perftest's client does not try twice, and its server would take
  /// a probe for the client.
  bool has_settled();
  /// Throws JobError if it has ended.
  int port();
  bool advance() { return tool_.advance(); }
  /// For when its client has ended. Empty unless it has failed by itself.
  std::string finish(sdk::Job& job, const std::function<void()>& while_waiting = [] {});

 private:
  /// Bound and not listening, so that no other rank is given the same port.
  Descriptor reservation_;
  int port_;
  std::int64_t bytes_;
  Clock::time_point start_ = Clock::now();
  Tool tool_;
};

Invocation client_of(const Perftest& test, const std::string& address, int port, const std::string& label);

/// By message size. Throws JobError if the client failed, or printed no row for the size that was asked for.
std::map<std::int64_t, double> client_results(const Perftest& test, const Outcome& client);

}  // namespace gpuvet::tools
