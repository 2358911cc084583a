#pragma once

#include "workers/ranks/membership.hpp"
#include "workers/torch/core/aten.hpp"

namespace gpuvet::ml {

enum class Reduction { sum, average, max, min };

/// What ranks do together. Tensors are dense and on the ranks' device. On a GPU a call is queued in the order of the
/// current stream, and can be captured in a graph. All throw sdk::JobError.
class Collectives {
 public:
  Collectives() = default;
  Collectives(const Collectives&) = delete;
  Collectives& operator=(const Collectives&) = delete;
  virtual ~Collectives() = default;

  virtual int rank() const = 0;
  virtual int size() const = 0;

  virtual void all_reduce(const Tensor& tensor, Reduction reduction) = 0;
  /// From rank 0.
  virtual void broadcast(const Tensor& tensor) = 0;
  virtual void all_gather(const Tensor& part, const Tensor& whole) = 0;
  virtual void all_to_all(const Tensor& sent, const Tensor& received) = 0;

  /// Runs beside whatever follows. Until finish(), the tensor must be left alone.
  virtual void start_all_reduce(const Tensor& tensor, Reduction reduction) = 0;
  /// The same for the ranks' mean of `whole`, of which `part` gets this rank's share. `whole` may be overwritten.
  virtual void start_mean_of_share(const Tensor& whole, const Tensor& part) = 0;
  /// What follows comes after all that was started.
  virtual void finish() = 0;
};

using ranks::Membership;
using ranks::read_membership;

/// NCCL for a GPU, which must be current, and MPI for the CPU. One rank alone needs neither.
std::unique_ptr<Collectives> join_ranks(const Membership& membership, at::Device device);

}  // namespace gpuvet::ml
