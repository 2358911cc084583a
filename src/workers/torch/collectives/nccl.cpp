#include <c10/core/Event.h>
#include <c10/cuda/CUDAFunctions.h>
#include <c10/cuda/CUDAStream.h>
#include <fmt/format.h>

#include <cstring>

#include "protocol/return_code.hpp"
#include "workers/ranks/nccl.hpp"
#include "workers/sdk/job.hpp"
#include "workers/torch/collectives/backends.hpp"
#include "workers/torch/collectives/bounded.hpp"
#include "workers/torch/collectives/meeting.hpp"

namespace gpuvet::ml {
namespace {

using ranks::nccl::Communicator;
using ranks::nccl::Type;
using ranks::nccl::UniqueId;

/// Leaving takes under a second, unless it waits for a rank that has failed or a graph that is still alive.
constexpr Seconds parting_limit{10};

/// The one that LibTorch has loaded. Linking to it would have the loader look first, and find the system's instead.
const ranks::nccl::Library& nccl() {
  static const ranks::nccl::Library library;
  return library;
}

void check(int result, std::string_view action, int code = return_code::exception) {
  nccl().check(result, action, code);
}

Type type_of(const Tensor& tensor) {
  switch (tensor.scalar_type()) {
    case at::kHalf:
      return Type::float16;
    case at::kBFloat16:
      return Type::bfloat16;
    case at::kFloat:
      return Type::float32;
    case at::kDouble:
      return Type::float64;
    case at::kByte:
      return Type::uint8;
    case at::kInt:
      return Type::int32;
    case at::kLong:
      return Type::int64;
    default:
      throw sdk::JobError(return_code::exception, fmt::format("NCCL cannot reduce {}", toString(tensor.scalar_type())));
  }
}

ranks::nccl::Reduction operation_of(Reduction reduction) {
  using Own = ranks::nccl::Reduction;
  // NCCL's mean of floats divides before it adds, so it overflows only if the mean does.
  if (reduction == Reduction::average) return Own::average;
  if (reduction == Reduction::sum) return Own::sum;
  return reduction == Reduction::max ? Own::max : Own::min;
}

std::unique_ptr<Collectives> mpi_if_it_launched(const Membership& membership) {
  const bool did = membership.launcher == Membership::Launcher::mpi && can_use_mpi(membership);
  return did ? join_by_mpi(membership) : nullptr;
}

UniqueId agree_on_id(const Membership& membership, Collectives* mpi) {
  UniqueId id{};
  if (membership.rank == 0) check(nccl().unique_id(&id), "start", return_code::distributed_init);
  if (mpi != nullptr) {
    const Tensor bytes = at::empty({sizeof id}, at::kByte);
    std::memcpy(bytes.data_ptr(), &id, sizeof id);
    mpi->broadcast(bytes);
    std::memcpy(&id, bytes.data_ptr(), sizeof id);
  } else {
    meet(membership, std::string(id.bytes.data(), sizeof id)).copy(id.bytes.data(), sizeof id);
  }
  return id;
}

Communicator connect(const Membership& membership, const UniqueId& id, c10::DeviceIndex device) {
  const auto communicator = std::make_shared<Communicator>();
  const Seconds timeout = ranks::join_timeout();
  const bool has_ended = ends_within(timeout, [=] {
    c10::cuda::set_device(device, /*force=*/true);
    check(nccl().init_rank(communicator.get(), membership.size, id, membership.rank), "join the ranks",
          return_code::distributed_init);
  });
  if (!has_ended) {
    throw sdk::JobError(return_code::distributed_init,
                        fmt::format("NCCL did not join the ranks within {:g} s; NCCL_DEBUG=INFO shows where it waits, "
                                    "and NCCL_SOCKET_IFNAME chooses its network",
                                    timeout.count()));
  }
  return *communicator;
}

class Nccl final : public Collectives {
 public:
  Nccl(const Membership& membership, c10::DeviceIndex device)
      : rank_(membership.rank),
        size_(membership.size),
        device_(at::kCUDA, device),
        // At a high priority its few blocks do not wait behind all those of a large kernel.
        side_(c10::cuda::getStreamFromPool(/*isHighPriority=*/true, device)),
        mpi_(mpi_if_it_launched(membership)),
        communicator_(connect(membership, agree_on_id(membership, mpi_.get()), device)) {}

  ~Nccl() override {
    // Destroying sends what the other ranks still need. Aborting ends kernels that wait for them in vain.
    const bool has_failed = std::uncaught_exceptions() > 0 || !started_.empty();
    try {
      ends_within(parting_limit, [has_failed, communicator = communicator_, device = device_.index()] {
        c10::cuda::set_device(device, /*force=*/true);
        check(has_failed ? nccl().abort(communicator) : nccl().destroy(communicator), "end");
      });
    } catch (const std::exception& error) {
      fmt::print(stderr, "{}\n", error.what());
    }
  }

  int rank() const override { return rank_; }
  int size() const override { return size_; }

  void all_reduce(const Tensor& tensor, Reduction reduction) override { reduce_on(current(), tensor, reduction); }

  void broadcast(const Tensor& tensor) override {
    check(nccl().broadcast(data(tensor), data(tensor), tensor.nbytes(), Type::uint8, 0, communicator_, current()),
          "broadcast");
  }

  void all_gather(const Tensor& part, const Tensor& whole) override {
    require_parts(part, whole, size_, size_);
    check(nccl().all_gather(data(part), data(whole), part.nbytes(), Type::uint8, communicator_, current()), "gather");
  }

  void all_to_all(const Tensor& sent, const Tensor& received) override {
    require_parts(sent, received, 1, size_);
    const std::size_t bytes_for_each = sent.nbytes() / static_cast<std::size_t>(size_);
    nccl().all_to_all(data(sent), data(received), bytes_for_each, size_, communicator_, current());
  }

  void start_all_reduce(const Tensor& tensor, Reduction reduction) override {
    hand_to_side(tensor);
    reduce_on(side_, tensor, reduction);
  }

  void start_mean_of_share(const Tensor& whole, const Tensor& part) override {
    require_parts(part, whole, size_, size_);
    hand_to_side(whole);
    started_.push_back(part);
    check(nccl().reduce_scatter(data(whole), data(part), static_cast<std::size_t>(part.numel()), type_of(part),
                                operation_of(Reduction::average), communicator_, side_),
          "reduce and scatter");
  }

  void finish() override {
    // A stream that is being captured may not wait for one that has not been drawn into the capture.
    if (started_.empty()) return;
    done_.record(side_);
    done_.block(current());
    started_.clear();
  }

 private:
  c10::cuda::CUDAStream current() const { return c10::cuda::getCurrentCUDAStream(device_.index()); }
  void* data(const Tensor& tensor) const { return elements_of(tensor, device_).data_ptr(); }

  void hand_to_side(const Tensor& tensor) {
    ready_.record(current());
    ready_.block(side_);
    // Held so that the allocator, which knows only of the current stream, does not give its memory away.
    started_.push_back(tensor);
  }

  void reduce_on(c10::cuda::CUDAStream stream, const Tensor& tensor, Reduction reduction) const {
    void* const values = data(tensor);
    check(nccl().all_reduce(values, values, static_cast<std::size_t>(tensor.numel()), type_of(tensor),
                            operation_of(reduction), communicator_, stream),
          "reduce");
  }

  int rank_;
  int size_;
  at::Device device_;
  c10::cuda::CUDAStream side_;
  c10::Event ready_{at::kCUDA};
  c10::Event done_{at::kCUDA};
  std::vector<Tensor> started_;
  /// Kept so that it learns of a failure, and then does not wait for the other ranks at exit.
  std::unique_ptr<Collectives> mpi_;
  Communicator communicator_;
};

}  // namespace

std::unique_ptr<Collectives> join_by_nccl(const Membership& membership, at::Device device) {
  return std::make_unique<Nccl>(membership, device.has_index() ? device.index() : c10::cuda::current_device());
}

}  // namespace gpuvet::ml
