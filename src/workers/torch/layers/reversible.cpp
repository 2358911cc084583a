#include "workers/torch/layers/reversible.hpp"

#include <array>

#include "workers/torch/core/autocast.hpp"
#include "workers/torch/layers/derivative.hpp"

namespace gpuvet::ml {
namespace {

using Streams = std::array<Tensor, 2>;

/// The gradient of the input, from the streams at the end and their gradients.
Tensor undo_steps(const std::vector<ReversibleStep>& steps, std::vector<Draws> draws, Streams streams,
                  Streams gradients, std::optional<at::ScalarType> cast_type) {
  for (std::size_t step = steps.size(); step-- > 0;) {
    const std::size_t written = step % 2;
    const std::size_t read = 1 - written;
    const Tensor input = streams[read].detach().requires_grad_(true);
    Tensor added;
    {
      const at::AutoGradMode records(true);
      std::optional<Autocast> autocast;
      if (cast_type) autocast.emplace(input.device().type(), *cast_type);
      draws[step].rewind();
      added = steps[step](input, draws[step]);
    }
    added.backward(gradients[written].to(added.scalar_type()));
    streams[written] = streams[written] - added.detach();
    gradients[read] = gradients[read] + input.grad();
  }
  return gradients[0] + gradients[1];
}

}  // namespace

Tensor Draws::kept(const std::function<Tensor()>& draw) {
  if (next_ == drawn_.size()) drawn_.push_back(draw());
  return drawn_[next_++];
}

Tensor Draws::dropout(const Tensor& x, double rate) {
  if (rate == 0) return x;
  Tensor y;
  const Tensor mask = kept([&] {
    Tensor drawn;
    std::tie(y, drawn) = at::native_dropout(x.detach(), rate, true);
    return drawn;
  });
  const auto masked = [=](const Tensor& values) { return at::native_dropout_backward(values, mask, 1 / (1 - rate)); };
  if (!y.defined()) y = masked(x.detach());
  set_derivative({y}, {x}, [masked](const std::vector<Tensor>& incoming) { return std::vector{masked(incoming[0])}; });
  return y;
}

Tensor run_reversibly(const std::vector<ReversibleStep>& steps, const Tensor& x) {
  std::vector<Draws> draws(steps.size());
  Streams streams{x.detach(), x.detach()};
  for (std::size_t step = 0; step < steps.size(); ++step) {
    const at::NoGradGuard no_gradients;
    streams[step % 2] = streams[step % 2] + steps[step](streams[1 - (step % 2)], draws[step]);
  }
  Tensor both = at::cat({streams[0], streams[1]}, -1);
  const at::DeviceType device = x.device().type();
  const auto cast_type = at::autocast::is_autocast_enabled(device)
                             ? std::optional(at::autocast::get_autocast_dtype(device))
                             : std::nullopt;
  set_derivative({both}, {x}, [=](const std::vector<Tensor>& incoming) {
    const std::vector<Tensor> halves = incoming[0].chunk(2, -1);
    return std::vector{undo_steps(steps, draws, streams, {halves[0].contiguous(), halves[1].contiguous()}, cast_type)};
  });
  return both;
}

}  // namespace gpuvet::ml
