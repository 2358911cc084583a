#include <fmt/format.h>

#include "workers/sdk/benchmark.hpp"

namespace gpuvet::benchmarks {
namespace {

/// Known by name and parameters, so that a config that is shared with Windows machines runs its other entries.
sdk::Benchmark for_windows(const char* name, const char* nearest, const std::vector<std::string>& values,
                           const std::vector<std::string>& flags = {}) {
  constexpr const char* help = "Accepted for SuperBench's sake: DirectX is not on this platform.";
  BenchmarkSpec spec{.name = name,
                     .summary = "Not on this platform, since DirectX needs Windows: the job reports an error"};
  for (const std::string& value : values) spec.parameters.push_back(sdk::parameter::texts(value, {}, {}, help));
  for (const std::string& flag : flags) spec.parameters.push_back(sdk::parameter::flag(flag, help));
  const std::string message =
      fmt::format("{} is not on this platform, since DirectX needs Windows{}{}", name,
                  nearest != nullptr ? "; the nearest here is " : "", nearest != nullptr ? nearest : "");
  return {std::move(spec),
          [message](sdk::Job&) { throw sdk::JobError(return_code::unsupported_architecture, message); }};
}

}  // namespace

std::vector<sdk::Benchmark> directx() {
  return {for_windows("directx-gpu-core-flops", "gemm-flops", {"m", "n", "k", "num_loops", "num_warm_up", "precision"}),
          for_windows("directx-gpu-copy-bw", "mem-bw",
                      {"mem_type", "size", "minbytes", "maxbytes", "warm_up", "num_loops"}, {"check"}),
          for_windows("directx-gpu-mem-bw", "gpu-stream",
                      {"mode", "size", "minbytes", "maxbytes", "num_warm_up", "num_loop"}, {"check_data"}),
          for_windows("directx-gpu-encoding-latency", nullptr,
                      {"algo", "codec", "format", "frames", "width", "output_width", "height", "output_height", "vcn",
                       "input_file", "output_file"})};
}

}  // namespace gpuvet::benchmarks
