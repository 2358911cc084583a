#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

namespace gpuvet::tools {

/// One value for each line that gave it. The last rank logs the iterations, and the first its memory.
struct MegatronLog {
  std::vector<double> step_ms;
  /// Of one GPU.
  std::vector<double> tflops;
  std::vector<double> allocated_gib;
  std::vector<double> max_allocated_gib;
  std::int64_t last_iteration = 0;
  /// Those whose update was dropped, while the loss scale settled.
  std::int64_t skipped_iterations = 0;
  bool is_loss_finite = true;
};

/// Of Megatron-LM or Megatron-DeepSpeed. Throws UnknownOutput.
MegatronLog parse_megatron(std::string_view output);

}  // namespace gpuvet::tools
