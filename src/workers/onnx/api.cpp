#include "workers/onnx/api.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>

#include "base/environment.hpp"
#include "machine/driver_library.hpp"
#include "protocol/onnx_runtime.hpp"
#include "protocol/return_code.hpp"
#include "workers/sdk/job.hpp"

namespace gpuvet::ort {
namespace {

/// That of release 1.12, which has all that we call.
constexpr std::uint32_t api_version = 12;
constexpr std::size_t get_error_message = 2;
constexpr int log_warnings = 2;

struct ApiBase {
  void* const* (*get_api)(std::uint32_t version);
  const char* (*get_version_string)();
};

}  // namespace

Runtime::Runtime() {
  // Microsoft's builds would report to it over the network, starting before any call could stop them.
  ::setenv("ORT_DISABLE_TELEMETRY", "1", 1);
  const std::string file =
      onnx_runtime_in(environment_variable("LD_LIBRARY_PATH").value_or("")).value_or(onnx_runtime_soname).string();
  const machine::DriverLibrary library(file);
  const auto get_base = reinterpret_cast<const ApiBase* (*)()>(library.find({"OrtGetApiBase"}));
  if (get_base == nullptr) {
    throw sdk::JobError(
        return_code::binary_missing,
        "ONNX Runtime cannot be loaded: " + (library.is_loaded() ? file + " lacks the C API" : library.problem()));
  }
  title_ = fmt::format("ONNX Runtime {} ({})", get_base()->get_version_string(), file);
  table_ = get_base()->get_api(api_version);
  if (table_ == nullptr) throw sdk::JobError(return_code::binary_missing, title_ + " is older than 1.12; update it");
  environment_ = make("start", api::release_env, api::create_env, log_warnings, "gpuvet");
  call("start", api::disable_telemetry_events, environment());
}

void Runtime::check(Handle status, std::string_view action) const {
  if (status == nullptr) return;
  const Owned owned = own(status, api::release_status);
  const std::string_view message = function<const char*(Handle)>(get_error_message)(status);
  throw sdk::JobError(return_code::exception, fmt::format("ONNX Runtime could not {}: {}", action,
                                                          printable(replace_all(trim(message), "\n", " "), 1000)));
}

bool Runtime::has_provider(std::string_view name) const {
  char** names = nullptr;
  int count = 0;
  call("list its providers", api::get_available_providers, &names, &count);
  const bool found = std::find(names, names + count, name) != names + count;
  call("list its providers", api::release_available_providers, names, count);
  return found;
}

}  // namespace gpuvet::ort
