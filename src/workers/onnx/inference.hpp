#pragma once

#include <string>

#include "workers/onnx/tensors.hpp"
#include "workers/sdk/job.hpp"

namespace gpuvet::ort {

struct Model {
  /// What its metrics are called on a GPU, less "_time".
  std::string stem;
  fs::path file;
  /// One of our exports, which take any token below 128 and are known to keep rounding errors small.
  bool is_ours = false;
  bool is_quantized = false;
};

/// Times the model, says where it ran, and checks its output unless the job has `skip_check`. Throws sdk::JobError.
void measure_inference(sdk::Job& job, const Runtime& runtime, const Model& model, SessionOptions options,
                       const OpenSizes& sizes);

}  // namespace gpuvet::ort
