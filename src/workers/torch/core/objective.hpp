#pragma once

#include "workers/torch/core/model.hpp"

namespace gpuvet::ml {

class Collectives;

/// What a network made of one batch.
struct Assessment {
  /// A float32 scalar.
  Tensor loss;
  /// What the loss was made of, such as logits. Undefined where a fused loss never holds them whole.
  std::vector<Tensor> outputs = {};
};

/// A forward pass, whose loss then trains some of the parameters. It must not wait for the device, so that it can be
/// captured in a graph.
struct Phase {
  std::function<Assessment(const std::vector<Tensor>& batch)> assess;
  /// What the names of the parameters that it trains start with.
  std::string trains = {};
  /// It is done in one of so many steps.
  int period = 1;
  /// After the backward pass, for tensors that no optimizer holds. It is given the learning rate.
  std::function<void(const Tensor&)> update = {};
};

/// A network together with its loss and its random data, for whatever is not a classifier. A file `objectives/foo.cpp`
/// defines `std::vector<Objective> gpuvet::ml::objectives::foo()`, and the build lists it.
struct Objective {
  std::string name;
  std::string summary;
  /// Its shape, with this network's values as the defaults.
  std::vector<ParameterSpec> parameters;
  /// Inputs and labels of `size` samples, from the device's default generator. Real values are float32.
  std::function<std::vector<Tensor>(const Config&, int64_t size, const Placement&)> batch;
  /// The phases of a step, in order. Throws InputError for a shape that cannot be.
  std::function<std::vector<Phase>(const Scope&, const Config&, Collectives& ranks)> build;
};

}  // namespace gpuvet::ml
