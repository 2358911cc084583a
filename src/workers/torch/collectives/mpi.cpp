#include <c10/core/InferenceMode.h>

#include "workers/torch/collectives/backends.hpp"
#include "workers/torch/collectives/mpi_session.hpp"

namespace gpuvet::ml {
namespace {

namespace open_mpi = ranks::open_mpi;
using open_mpi::Handle;

/// MPI counts in an int, so tensors travel in pieces. This many elements also keep a widened copy small.
constexpr int64_t piece_elements = 1 << 22;

int byte_count(const Tensor& piece) { return static_cast<int>(piece.nbytes()); }

/// The calls themselves, on MPI's thread.
class Calls {
 public:
  Calls(const MpiSession& session, int size) : session_(session), mpi_(session.library()), size_(size) {}

  void all_reduce(const Tensor& values, Reduction reduction) const {
    // MPI has no 16-bit floats, and their sum could overflow where their mean does not.
    const bool is_float = values.is_floating_point();
    const at::ScalarType type = !is_float ? at::kLong : values.scalar_type() == at::kDouble ? at::kDouble : at::kFloat;
    Handle element = !is_float ? mpi_.int64 : type == at::kDouble ? mpi_.float64 : mpi_.float32;
    Handle operation = reduction == Reduction::max ? mpi_.max : reduction == Reduction::min ? mpi_.min : mpi_.sum;
    for (const Tensor& piece : values.split(piece_elements)) {
      const Tensor wide = piece.to(type);
      std::vector<Handle> requests(1);
      mpi_.check(mpi_.iallreduce(mpi_.in_place, wide.data_ptr(), static_cast<int>(wide.numel()), element, operation,
                                 mpi_.world, requests.data()));
      wait(requests, {wide});
      if (reduction == Reduction::average) {
        wide.div_(size_, is_float ? std::nullopt : std::optional<std::string_view>("trunc"));
      }
      if (!wide.is_same(piece)) piece.copy_(wide);
    }
  }

  void broadcast(const Tensor& values) const {
    for (const Tensor& piece : values.split(piece_elements)) {
      std::vector<Handle> requests(1);
      mpi_.check(mpi_.ibcast(piece.data_ptr(), byte_count(piece), mpi_.byte, 0, mpi_.world, requests.data()));
      wait(requests, {piece});
    }
  }

  /// Both have a row for each rank.
  void exchange(const Tensor& sent, const Tensor& received) const {
    std::vector<Handle> requests;
    for (int peer = 0; peer < size_; ++peer) {
      for (const Tensor& piece : received[peer].split(piece_elements)) {
        mpi_.check(
            mpi_.irecv(piece.data_ptr(), byte_count(piece), mpi_.byte, peer, 0, mpi_.world, &requests.emplace_back()));
      }
      for (const Tensor& piece : sent[peer].split(piece_elements)) {
        mpi_.check(
            mpi_.isend(piece.data_ptr(), byte_count(piece), mpi_.byte, peer, 0, mpi_.world, &requests.emplace_back()));
      }
    }
    wait(requests, {sent, received});
  }

 private:
  void wait(std::vector<Handle>& requests, std::vector<Tensor> in_use) const {
    auto kept = std::make_unique<std::vector<Tensor>>(std::move(in_use));
    try {
      for (Handle& request : requests) session_.wait(request);
    } catch (...) {
      // A call cannot be taken back, and MPI may write to its tensors until the process ends.
      std::ignore = kept.release();
      throw;
    }
  }

  const MpiSession& session_;
  const open_mpi::Library& mpi_;
  int size_;
};

class Mpi final : public Collectives {
 public:
  explicit Mpi(const Membership& membership)
      : rank_(membership.rank), size_(membership.size), session_(MpiSession::of(membership)) {}
  ~Mpi() override {
    if (std::uncaught_exceptions() > 0 || !started_.empty()) session_.give_up();
  }

  int rank() const override { return rank_; }
  int size() const override { return size_; }

  void all_reduce(const Tensor& tensor, Reduction reduction) override {
    start_all_reduce(tensor, reduction);
    finish();
  }

  void broadcast(const Tensor& tensor) override {
    start([values = elements_of(tensor, at::kCPU)](const Calls& calls) { calls.broadcast(values); });
    finish();
  }

  void all_gather(const Tensor& part, const Tensor& whole) override {
    require_parts(part, whole, size_, size_);
    exchange(elements_of(part, at::kCPU).expand({size_, part.numel()}), rows_of(whole));
  }

  void all_to_all(const Tensor& sent, const Tensor& received) override {
    require_parts(sent, received, 1, size_);
    exchange(rows_of(sent), rows_of(received));
  }

  void start_all_reduce(const Tensor& tensor, Reduction reduction) override {
    start([values = elements_of(tensor, at::kCPU), reduction](const Calls& calls) {
      calls.all_reduce(values, reduction);
    });
  }

  void start_mean_of_share(const Tensor& whole, const Tensor& part) override {
    require_parts(part, whole, size_, size_);
    start([shares = rows_of(whole), own = elements_of(part, at::kCPU)](const Calls& calls) {
      const Tensor received = at::empty_like(shares);
      calls.exchange(shares, received);
      own.copy_(received.mean(0, false, at::promote_types(own.scalar_type(), at::kFloat)));
    });
  }

  void finish() override {
    for (auto& call : std::exchange(started_, {})) call.get();
  }

 private:
  Tensor rows_of(const Tensor& tensor) const {
    return elements_of(tensor, at::kCPU).view({size_, tensor.numel() / size_});
  }

  void exchange(const Tensor& sent, const Tensor& received) {
    start([sent, received](const Calls& calls) { calls.exchange(sent, received); });
    finish();
  }

  void start(std::function<void(const Calls&)> work) {
    started_.push_back(session_.queue([work = std::move(work), calls = Calls(session_, size_)] {
      // Only in this mode may a thread write to tensors that were made in it.
      const c10::InferenceMode mode;
      work(calls);
    }));
  }

  int rank_;
  int size_;
  MpiSession& session_;
  std::vector<std::future<void>> started_;
};

}  // namespace

std::unique_ptr<Collectives> join_by_mpi(const Membership& membership) { return std::make_unique<Mpi>(membership); }

}  // namespace gpuvet::ml
