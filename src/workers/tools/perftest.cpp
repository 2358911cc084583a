#include "workers/tools/perftest.hpp"

#include <fmt/format.h>
#include <netinet/in.h>
#include <sys/resource.h>
#include <sys/socket.h>

#include <algorithm>

#include "base/error.hpp"
#include "base/text.hpp"
#include "protocol/return_code.hpp"

namespace gpuvet::tools {
namespace {

/// Where the kernel does not list its sockets, a server is taken to listen after this long.
constexpr Seconds blind_wait{2};
/// A server that does not listen by then is left to its client to find out about.
constexpr Seconds longest_start{30};
/// To print its table and release the adapter.
constexpr Seconds server_grace{1};
constexpr std::int64_t largest_of_all_sizes = 8 * mib;

int reserve_port(const Descriptor& socket) {
  sockaddr_in address{};
  address.sin_family = AF_INET;
  socklen_t size = sizeof address;
  auto* const general = reinterpret_cast<sockaddr*>(&address);
  // The option lets perftest bind the port too. Set earlier, it would let the kernel hand the port out twice.
  constexpr int on = 1;
  if (!socket.is_open() || ::bind(socket.get(), general, size) != 0 ||
      ::setsockopt(socket.get(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) != 0 ||
      ::getsockname(socket.get(), general, &size) != 0) {
    throw_errno("cannot find a free port for perftest");
  }
  return ntohs(address.sin_port);
}

/// None if the kernel does not say.
std::optional<bool> is_listening(int port) {
  const std::string sockets = read_if_readable("/proc/net/tcp").value_or("");
  if (sockets.empty()) return std::nullopt;
  // Its own address, no remote one, and the state LISTEN.
  return sockets.find(fmt::format(":{:04X} 00000000:0000 0A", port)) != std::string::npos;
}

/// The adapter reaches only locked memory, and the soft limit on that is often far below the hard one.
rlim_t raise_locked_memory() {
  rlimit limit{};
  if (::getrlimit(RLIMIT_MEMLOCK, &limit) != 0) return RLIM_INFINITY;
  const rlimit raised{.rlim_cur = limit.rlim_max, .rlim_max = limit.rlim_max};
  return ::setrlimit(RLIMIT_MEMLOCK, &raised) == 0 ? raised.rlim_cur : limit.rlim_cur;
}

Invocation invocation_of(const Perftest& test, int port, const std::string& label) {
  raise_locked_memory();
  std::vector<std::string> arguments{test.program, "-F", "--report_gbits", "-d", test.adapter};
  if (test.adapter_port) arguments.insert(arguments.end(), {"-i", std::to_string(*test.adapter_port)});
  arguments.insert(arguments.end(), {"-n", std::to_string(test.iterations), "-p", std::to_string(port)});
  if (test.bytes == 0) {
    arguments.emplace_back("-a");
  } else {
    arguments.insert(arguments.end(), {"-s", std::to_string(test.bytes)});
  }
  arguments.insert(arguments.end(), test.options.begin(), test.options.end());
  return {.arguments = arguments, .numa_node = test.numa_node, .timeout = test.timeout, .label = label};
}

/// Tells what keeps us from an adapter apart from what may be wrong with it.
void require_success(const Outcome& outcome, std::int64_t bytes) {
  if (outcome.failure.empty()) return;
  if (outcome.says("Did not detect devices") || (outcome.says("IB device ") && outcome.says(" not found"))) {
    throw sdk::JobError(return_code::device_not_found,
                        outcome.failure + "; check the name with `ibv_devices`, which needs /dev/infiniband");
  }
  // Two buffers, and its queues.
  const auto needed = static_cast<rlim_t>((2 * (bytes == 0 ? largest_of_all_sizes : bytes)) + (2 * mib));
  if (const rlim_t most = raise_locked_memory(); outcome.says("Couldn't allocate MR") && most < needed) {
    throw sdk::JobError(
        return_code::device_not_found,
        fmt::format("{}; only {} KiB may be locked, so raise `ulimit -l`", outcome.failure, most / kib));
  }
  if (outcome.says("unrecognized option '--use_") || outcome.says("Unsupported memory type")) {
    throw sdk::JobError(
        return_code::tool_failed,
        "this perftest was built without support for GPU memory; build one with it, or leave out gpu_dev");
  }
  outcome.require_success(return_code::tool_failed);
}

}  // namespace

fs::path find_perftest(const sdk::Job& job, const std::string& name) {
  return find_tool(job, name, "install the package perftest");
}

Quantity quantity_of(const std::string& program) {
  return program.ends_with("_lat") ? Quantity::latency : Quantity::bandwidth;
}

PerftestServer::PerftestServer(const Perftest& test, const std::string& label)
    : reservation_(::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)),
      port_(reserve_port(reservation_)),
      bytes_(test.bytes),
      tool_(invocation_of(test, port_, label)) {}

bool PerftestServer::has_settled() {
  return !advance() || since(start_) > longest_start || is_listening(port_).value_or(since(start_) > blind_wait);
}

int PerftestServer::port() {
  if (advance()) return port_;
  require_success(tool_.finish(), bytes_);
  throw sdk::JobError(return_code::tool_failed, "perftest's server ended before a client had come");
}

std::string PerftestServer::finish(sdk::Job& job, const std::function<void()>& while_waiting) {
  const auto deadline = after(server_grace);
  wait_until(job, [&] {
    while_waiting();
    return !advance() || Clock::now() > deadline;
  });
  const bool was_waiting = advance();
  const Outcome& outcome = tool_.finish();
  return was_waiting || outcome.timed_out ? "" : outcome.failure;
}

Invocation client_of(const Perftest& test, const std::string& address, int port, const std::string& label) {
  Invocation invocation = invocation_of(test, port, label);
  invocation.arguments.insert(invocation.arguments.end(), {"--", address});
  return invocation;
}

std::map<std::int64_t, double> client_results(const Perftest& test, const Outcome& client) {
  require_success(client, test.bytes);
  try {
    auto results = parse_perftest(client.output, quantity_of(test.program));
    if (test.bytes != 0 && (results.size() != 1 || !results.contains(test.bytes))) {
      throw UnknownOutput(fmt::format("its rows are not those of the {} bytes asked for", test.bytes));
    }
    return results;
  } catch (const UnknownOutput& error) {
    throw sdk::JobError(return_code::unparsable_output, fmt::format("the output of {} cannot be read, as {}",
                                                                    test.program.filename().string(), error.what()));
  }
}

}  // namespace gpuvet::tools
