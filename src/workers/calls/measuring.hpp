#pragma once

#include <functional>
#include <string>
#include <vector>

#include "workers/calls/audit.hpp"
#include "workers/calls/call.hpp"
#include "workers/gpu/stream.hpp"
#include "workers/sdk/benchmark.hpp"

namespace gpuvet::calls {

/// What `num_warmup` counts, since SuperBench's two benchmarks differ in that.
enum class Warmup { calls, steps };

/// Those that the functions below read, after the benchmark's `own`.
std::vector<ParameterSpec> with_call_parameters(Warmup warmup, std::vector<ParameterSpec> own);
MetricSpec time_metric();

/// Those of `config_json_str`, or else `defaults`. All are read before any runs. Throws InputError.
template <class Kind>
std::vector<Kind> chosen_calls(const sdk::Job& job, const std::vector<Call>& defaults) {
  const auto words = job.texts("config_json_str");
  std::vector<Kind> chosen;
  for (const Call& call : words.empty() ? defaults : parse_calls(words)) chosen.emplace_back(call);
  return chosen;
}

std::uint64_t data_seed(const sdk::Job& job);

/// Reports `<stem>_time` by the host's clock, as SuperBench does, so a short call's figure is the cost of queuing it.
/// `call` queues one call on the stream.
void measure_call(sdk::Job& job, Warmup warmup, const std::string& stem, const gpu::Stream& stream,
                  const std::function<void()>& call);

/// Fails the GPU if the audit found a fault, and logs how near it came.
void report_audit(sdk::Job& job, const std::string& stem, const Audit& found, const Reference& reference);

}  // namespace gpuvet::calls
