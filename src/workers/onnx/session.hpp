#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/files.hpp"
#include "workers/onnx/api.hpp"

namespace gpuvet::ort {

using Shape = std::vector<std::int64_t>;

struct Input {
  std::string name;
  /// ONNX's number for the type of its elements.
  int type = 0;
  /// A size that the model leaves open is negative.
  Shape shape;
};

struct SessionOptions {
  /// CUDA's number for the GPU; none for the CPU.
  std::optional<int> gpu = {};
  /// From 0, for none, to 3.
  int optimization = 0;
  /// 0 leaves it to ONNX Runtime.
  int threads = 0;
  /// What the name of the profile's file starts with; empty for no profile.
  fs::path profile = {};
};

/// A loaded model. Everything here throws sdk::JobError.
class Session {
 public:
  Session(const Runtime& runtime, const fs::path& model, const SessionOptions& options);

  const std::vector<Input>& inputs() const { return inputs_; }
  const std::vector<std::string>& output_names() const { return output_names_; }

  /// One inference, from a tensor for each input. All tensors are in the host's memory.
  std::vector<Owned> run(const std::vector<Owned>& tensors) const;
  /// Stops profiling, and gives the profile's JSON.
  std::string take_profile() const;

 private:
  const Runtime& runtime_;
  Owned handle_;
  std::vector<Input> inputs_;
  std::vector<std::string> output_names_;
};

}  // namespace gpuvet::ort
