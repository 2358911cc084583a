#pragma once

#include <cstdint>
#include <string>

#include "base/json.hpp"

namespace gpuvet {

/// The descriptor on which a worker writes its events, unless this variable names another.
inline constexpr const char* event_descriptor_variable = "GPUVET_EVENT_FD";
inline constexpr int default_event_descriptor = 3;

/// The first line on a worker's standard input.
struct Request {
  std::string benchmark;
  /// Typed, with defaults filled in.
  Json parameters = Json::object();
  /// Below 2^53, so that every JSON reader keeps it whole.
  std::uint64_t seed = 0;
  int rank = 0;
  int proc_num = 1;
  /// Whether a `go` will answer the worker's `ready`.
  bool wait_for_go = false;
};

Json to_json(const Request& request);
/// Throws InputError.
Request request_from_json(const Json& document);

/// The later lines on a worker's standard input.
inline constexpr const char* go_line = "{\"command\":\"go\"}\n";
inline constexpr const char* cancel_line = "{\"command\":\"cancel\"}\n";

}  // namespace gpuvet
