#pragma once

#include <cstdint>
#include <string>

#include "base/files.hpp"
#include "workers/sdk/job.hpp"

namespace gpuvet::tools {

struct NamedModel {
  /// One of torchvision's classifiers, or lstm, bert-base, bert-large or gpt2-small, -medium, -large or -xl.
  std::string name;
  /// "float32", "float16", or "int8" for ONNX Runtime's dynamic quantization. TensorRT takes float32 and casts it.
  std::string precision = "float32";
  std::int64_t batch_size = 32;
  /// Image models ignore it.
  std::int64_t seq_length = 512;
};

/// The model's cached ONNX file, with seeded random weights, which the Python helper exports first if need be. Its
/// one input, "input", and one output, "output", have fixed shapes. Ranks that ask at once share one export.
/// Throws JobError, which names what is missing or unknown, and Cancelled.
fs::path exported_model(sdk::Job& job, const NamedModel& model);

/// What an export needs, unless `pytorch_models` has only files.
NeedSpec export_need();

/// "file_<name>", which leads the metrics of a user's ONNX file and so keeps them apart from a named model's.
std::string label_of_file(const fs::path& file);

}  // namespace gpuvet::tools
