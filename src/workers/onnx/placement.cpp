#include "workers/onnx/placement.hpp"

#include <fmt/format.h>

#include "base/json.hpp"
#include "base/text.hpp"
#include "protocol/return_code.hpp"
#include "workers/sdk/job.hpp"

namespace gpuvet::ort {

std::string Placement::prefix() const {
  if (on_gpu == 0) return "cpu_";
  return heavy_on_cpu.empty() ? "" : "mixed_";
}

std::string Placement::describe() const {
  if (on_gpu == 0) return "ran on the CPU provider";
  if (on_cpu == 0) return "ran on the CUDA provider";
  const std::string heavy = join({heavy_on_cpu.begin(), heavy_on_cpu.end()}, ", ");
  return fmt::format("ran on the CUDA provider, which left {} of {} to the CPU{}", on_cpu,
                     counted(on_gpu + on_cpu, "node"), heavy.empty() ? "" : ", among them " + heavy);
}

Placement placement_in(const std::string& profile) {
  const Json events = parse_json(profile).value_or(Json());
  if (!events.is_array()) {
    throw sdk::JobError(return_code::unparsable_output,
                        "ONNX Runtime left no profile in the temporary folder, so it is not known where the model ran");
  }
  Placement placement;
  for (const Json& event : events) {
    const Json details = event.value("args", Json());
    const auto provider = optional_field<std::string>(details, "provider");
    if (!provider) continue;
    if (*provider == "CUDAExecutionProvider") {
      ++placement.on_gpu;
      continue;
    }
    ++placement.on_cpu;
    const auto kind = field_or<std::string>(details, "op_name");
    if (matches_whole(kind, ".*(Conv|Gemm|MatMul|Einsum|Attention|LSTM|GRU|RNN|Pool).*")) {
      placement.heavy_on_cpu.insert(kind);
    }
  }
  return placement;
}

}  // namespace gpuvet::ort
