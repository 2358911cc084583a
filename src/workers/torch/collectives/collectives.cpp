#include "workers/torch/collectives/collectives.hpp"

#include <fmt/format.h>

#include "protocol/return_code.hpp"
#include "workers/sdk/job.hpp"
#include "workers/torch/collectives/backends.hpp"

namespace gpuvet::ml {
namespace {

class Alone final : public Collectives {
 public:
  int rank() const override { return 0; }
  int size() const override { return 1; }
  void all_reduce(const Tensor&, Reduction) override {}
  void broadcast(const Tensor&) override {}
  void all_gather(const Tensor& part, const Tensor& whole) override { all_to_all(part, whole); }
  void all_to_all(const Tensor& sent, const Tensor& received) override {
    require_parts(sent, received, 1, 1);
    elements_of(received, sent.device()).copy_(elements_of(sent, sent.device()));
  }
  void start_all_reduce(const Tensor&, Reduction) override {}
  void start_mean_of_share(const Tensor& whole, const Tensor& part) override { all_to_all(whole, part); }
  void finish() override {}
};

}  // namespace

Tensor elements_of(const Tensor& tensor, at::Device device) {
  if (tensor.device().type() != device.type() || !tensor.is_non_overlapping_and_dense()) {
    throw sdk::JobError(return_code::exception,
                        fmt::format("ranks can exchange only dense tensors that are on {}", device.str()));
  }
  return tensor.detach().as_strided({tensor.numel()}, {1});
}

void require_parts(const Tensor& part, const Tensor& whole, int count, int ranks) {
  if (part.scalar_type() != whole.scalar_type() || part.numel() * count != whole.numel() ||
      whole.numel() % ranks != 0) {
    throw sdk::JobError(return_code::exception,
                        fmt::format("{} ranks cannot send {} values of {} and receive {} of {}", ranks, part.numel(),
                                    toString(part.scalar_type()), whole.numel(), toString(whole.scalar_type())));
  }
}

std::unique_ptr<Collectives> join_ranks(const Membership& membership, at::Device device) {
  if (membership.size == 1) return std::make_unique<Alone>();
  if (device.is_cuda()) return join_by_nccl(membership, device);
  if (!can_use_mpi(membership)) {
    throw sdk::JobError(return_code::distributed_init,
                        fmt::format("{} ranks on the CPU talk through Open MPI, which did not start them; use the mode "
                                    "mpi, mpirun or srun --mpi=pmix",
                                    membership.size));
  }
  return join_by_mpi(membership);
}

}  // namespace gpuvet::ml
