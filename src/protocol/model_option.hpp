#pragma once

#include <string>

#include "protocol/catalogue.hpp"

namespace gpuvet {

/// An item of `model_options`, which sets a parameter of the model that a benchmark was given.
struct ModelOption {
  std::string key;
  std::string text;

  /// Of "num_classes=365". Throws InputError.
  static ModelOption parse(const std::string& option);
  /// Typed as the model declares it. Throws InputError.
  Json value_in(const BenchmarkSpec& model) const;
};

}  // namespace gpuvet
