#pragma once

#include <string_view>
#include <utility>

#include "workers/torch/core/aten.hpp"

namespace gpuvet::ml {

/// The format of the gradients in FP8 layers. Weights and activations are E4M3 in both.
enum class Fp8 { off, hybrid, e4m3 };

/// How the layers of one network compute.
struct Mode {
  bool training = true;
  /// Off only to compare with another implementation, whose random numbers differ.
  bool dropout = true;
  /// Outside training: batch norms take their running moments from this one batch.
  bool calibrating = false;
  /// Whether our own kernels may stand in for several of LibTorch's.
  bool fused = false;
  Fp8 fp8 = Fp8::off;

  /// The share that a dropout of this rate drops now.
  double dropped(double rate) const { return training && dropout ? rate : 0; }
};

struct Placement {
  /// at::kMeta builds a network without memory, to count its parameters.
  at::Device device = at::kCPU;
  at::ScalarType type = at::kFloat;
  bool channels_last = false;
};

/// Fills a new tensor.
using Init = std::function<void(Tensor&)>;

namespace init {
Init constant(double value);
Init normal(double deviation);
Init uniform(double bound);
/// He's, by fan-out.
Init kaiming();
}  // namespace init

/// Rows of one of our tensors that the reference keeps as a tensor of their own.
struct Piece {
  std::string name;
  int64_t rows = 0;
};

struct Traits {
  /// Stays float32 in a 16-bit network.
  bool keeps_float = false;
  /// The reference stores the matrix the other way round.
  bool transposed = false;
  /// Not trained, and not counted as a parameter.
  bool is_buffer = false;
  /// A checkpoint may lack it, or have it in another size.
  bool is_head = false;
};

/// A tensor under the reference's name and in its shape. Writing to it writes to ours.
struct NamedTensor {
  std::string name;
  Tensor tensor;
  Traits traits = {};
};

/// All tensors of one network. Its layers point here, so it must outlive them.
class Weights {
 public:
  explicit Weights(Placement placement) : placement_(placement) {}
  Weights(const Weights&) = delete;
  Weights& operator=(const Weights&) = delete;
  ~Weights() = default;

  const Placement& placement() const { return placement_; }
  Mode& mode() { return mode_; }

  /// The pieces have their full names. One piece of no rows is the whole tensor.
  void add(const Tensor& tensor, std::vector<Piece> pieces, Traits traits);

  /// In the order of their making, which is about that of their use. Only those whose names start with `prefix`.
  std::vector<Tensor> parameters(std::string_view prefix = {}) const;
  std::vector<Tensor> buffers() const;
  int64_t parameter_count() const;
  std::vector<NamedTensor> named_values() const;
  /// Of the parameters that have one.
  std::vector<NamedTensor> named_gradients() const;

 private:
  struct Entry {
    Tensor tensor;
    std::vector<Piece> pieces;
    Traits traits;
  };
  static void add_views(const Entry& entry, const Tensor& whole, std::vector<NamedTensor>& views);

  Placement placement_;
  Mode mode_;
  std::vector<Entry> entries_;
};

/// A place in a network, such as "layer1.0.conv1", where a layer makes its tensors.
class Scope {
 public:
  explicit Scope(Weights& weights) : weights_(&weights) {}

  Scope operator/(std::string_view name) const;
  Scope operator/(int64_t index) const { return *this / std::to_string(index); }
  /// What is made below is the task's own, and so need not be in a checkpoint.
  Scope as_head() const;
  /// Matrices and filters made below start so, and their biases at zero. Otherwise they start as in torch.nn.
  Scope starting_as(Init init) const;

  const Mode& mode() const { return weights_->mode(); }
  const Placement& placement() const { return weights_->placement(); }
  bool is_head() const { return is_head_; }
  /// Empty unless starting_as gave one.
  const Init& matrix_init() const { return matrix_init_; }

  Tensor tensor(std::string_view name, at::IntArrayRef shape, const Init& init, Traits traits = {}) const;
  /// One tensor for several of the reference's, each with `row_shape` after its rows.
  Tensor packed(std::vector<Piece> pieces, at::IntArrayRef row_shape, const Init& init, Traits traits = {}) const;
  /// For a tensor that was made elsewhere.
  void adopt(std::string_view name, const Tensor& tensor, Traits traits = {}) const;

 private:
  std::string full_name(std::string_view name) const;
  Tensor make(at::IntArrayRef shape, const Init& init, const Traits& traits) const;

  Weights* weights_;
  std::string prefix_;
  bool is_head_ = false;
  Init matrix_init_;
};

}  // namespace gpuvet::ml
