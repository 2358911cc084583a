#include "workers/torch/core/weights.hpp"

#include <cmath>

namespace gpuvet::ml {

Init init::constant(double value) {
  return [value](Tensor& tensor) { tensor.fill_(value); };
}

Init init::normal(double deviation) {
  return [deviation](Tensor& tensor) { tensor.normal_(0, deviation); };
}

Init init::uniform(double bound) {
  return [bound](Tensor& tensor) { tensor.uniform_(-bound, bound); };
}

Init init::kaiming() {
  return [](Tensor& tensor) {
    const int64_t fan_out = tensor.numel() / tensor.size(1);
    tensor.normal_(0, std::sqrt(2 / static_cast<double>(fan_out)));
  };
}

void Weights::add(const Tensor& tensor, std::vector<Piece> pieces, Traits traits) {
  if (!traits.is_buffer) tensor.requires_grad_(true);
  entries_.push_back({.tensor = tensor, .pieces = std::move(pieces), .traits = traits});
}

std::vector<Tensor> Weights::parameters(std::string_view prefix) const {
  std::vector<Tensor> found;
  for (const Entry& entry : entries_) {
    if (!entry.traits.is_buffer && entry.pieces.front().name.starts_with(prefix)) found.push_back(entry.tensor);
  }
  return found;
}

std::vector<Tensor> Weights::buffers() const {
  std::vector<Tensor> found;
  for (const Entry& entry : entries_) {
    if (entry.traits.is_buffer) found.push_back(entry.tensor);
  }
  return found;
}

int64_t Weights::parameter_count() const {
  int64_t count = 0;
  for (const Tensor& parameter : parameters()) count += parameter.numel();
  return count;
}

void Weights::add_views(const Entry& entry, const Tensor& whole, std::vector<NamedTensor>& views) {
  int64_t row = 0;
  for (const Piece& piece : entry.pieces) {
    const Tensor view = piece.rows == 0 ? whole.detach() : whole.detach().narrow(0, row, piece.rows);
    views.push_back({.name = piece.name, .tensor = entry.traits.transposed ? view.t() : view, .traits = entry.traits});
    row += piece.rows;
  }
}

std::vector<NamedTensor> Weights::named_values() const {
  std::vector<NamedTensor> views;
  for (const Entry& entry : entries_) add_views(entry, entry.tensor, views);
  return views;
}

std::vector<NamedTensor> Weights::named_gradients() const {
  std::vector<NamedTensor> views;
  for (const Entry& entry : entries_) {
    if (entry.tensor.grad().defined()) add_views(entry, entry.tensor.grad(), views);
  }
  return views;
}

Scope Scope::operator/(std::string_view name) const {
  Scope below = *this;
  below.prefix_ = full_name(name);
  return below;
}

Scope Scope::as_head() const {
  Scope head = *this;
  head.is_head_ = true;
  return head;
}

Scope Scope::starting_as(Init init) const {
  Scope same = *this;
  same.matrix_init_ = std::move(init);
  return same;
}

std::string Scope::full_name(std::string_view name) const {
  return prefix_.empty() ? std::string(name) : prefix_ + '.' + std::string(name);
}

Tensor Scope::make(at::IntArrayRef shape, const Init& init, const Traits& traits) const {
  const Placement& where = placement();
  Tensor tensor = at::empty(shape, at::dtype(traits.keeps_float ? at::kFloat : where.type).device(where.device));
  if (!where.device.is_meta()) init(tensor);
  // Filled first, so that a seed gives the same network in both layouts.
  return where.channels_last && shape.size() == 4 ? tensor.to(at::MemoryFormat::ChannelsLast) : tensor;
}

Tensor Scope::tensor(std::string_view name, at::IntArrayRef shape, const Init& init, Traits traits) const {
  Tensor made = make(shape, init, traits);
  adopt(name, made, traits);
  return made;
}

Tensor Scope::packed(std::vector<Piece> pieces, at::IntArrayRef row_shape, const Init& init, Traits traits) const {
  std::vector<int64_t> shape{0};
  shape.insert(shape.end(), row_shape.begin(), row_shape.end());
  for (Piece& piece : pieces) {
    shape[0] += piece.rows;
    piece.name = full_name(piece.name);
  }
  Tensor made = make(shape, init, traits);
  traits.is_head = traits.is_head || is_head_;
  weights_->add(made, std::move(pieces), traits);
  return made;
}

void Scope::adopt(std::string_view name, const Tensor& tensor, Traits traits) const {
  traits.is_head = traits.is_head || is_head_;
  weights_->add(tensor, {{.name = full_name(name)}}, traits);
}

}  // namespace gpuvet::ml
