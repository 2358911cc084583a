#include "workers/torch/tenants/neighbour.hpp"

#include "base/units.hpp"

namespace gpuvet::ml {
namespace {

int64_t side_of(at::Device device) { return device.is_cuda() ? 8192 : 384; }
/// Several times any cache.
int64_t copied_bytes(at::Device device) { return (device.is_cuda() ? 256 : 32) * mib; }
/// On a whole H100 the copies then take about as long as the product.
int copies_of(at::Device device) { return device.is_cuda() ? 8 : 1; }
at::ScalarType type_of(at::Device device) { return device.is_cuda() ? at::kHalf : at::kFloat; }

}  // namespace

Neighbour::Neighbour(at::Device device, const Lane& lane) : lane_(lane) {
  lane_.enter();
  factor_ = at::randn({side_of(device), side_of(device)}, at::dtype(type_of(device)).device(device));
  product_ = at::empty_like(factor_);
  halves_ = at::ones({2, copied_bytes(device) / int64_t{sizeof(float)}}, at::dtype(at::kFloat).device(device));
  lane_.wait();
  lane_.leave();
}

double Neighbour::bytes(at::Device device) {
  const int64_t matrix = side_of(device) * side_of(device) * static_cast<int64_t>(at::elementSize(type_of(device)));
  // With room for cuBLAS's workspace.
  return static_cast<double>((3 * matrix) + (2 * copied_bytes(device)));
}

void Neighbour::step() {
  at::mm_out(product_, factor_, factor_);
  // A plain copy may go to a copy engine, which neither an SM partition nor an MPS share confines.
  Tensor target = halves_[0];
  for (int left = copies_of(factor_.device()); left > 0; --left) at::neg_out(target, halves_[1]);
  lane_.wait();
}

void Neighbour::start() {
  is_wanted_ = true;
  std::promise<void> begun;
  const std::future<void> has_begun = begun.get_future();
  // An early failure breaks the promise, which also ends the wait.
  const auto work = [this](std::promise<void> own) {
    lane_.enter();
    step();
    own.set_value();
    while (is_wanted_) step();
  };
  work_ = std::async(std::launch::async, work, std::move(begun));
  has_begun.wait();
}

void Neighbour::stop() {
  is_wanted_ = false;
  work_.get();
}

}  // namespace gpuvet::ml
