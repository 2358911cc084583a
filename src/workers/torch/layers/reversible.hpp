#pragma once

#include "workers/torch/core/aten.hpp"

namespace gpuvet::ml {

/// What a pass drew at random, for the pass that repeats it. Seeding the generator again would not do, since a graph
/// cannot capture that.
class Draws {
 public:
  /// What `draw` gave in the first pass.
  Tensor kept(const std::function<Tensor()>& draw);
  Tensor dropout(const Tensor& x, double rate);
  /// The next pass is a repetition.
  void rewind() { next_ = 0; }

 private:
  std::vector<Tensor> drawn_;
  std::size_t next_ = 0;
};

/// What is added to one stream, from the other.
using ReversibleStep = std::function<Tensor(const Tensor&, Draws&)>;

/// Two streams start as `x`, and the steps add to each in turn, starting with the first. Gives them side by side.
/// No activation is kept: the backward pass undoes each step by doing it again. The steps' parameters get their
/// gradients from any backward pass that reaches `x`, whether or not it asks for them.
Tensor run_reversibly(const std::vector<ReversibleStep>& steps, const Tensor& x);

}  // namespace gpuvet::ml
