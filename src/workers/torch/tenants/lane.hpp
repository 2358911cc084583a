#pragma once

#include <c10/core/AutogradState.h>
#include <c10/cuda/CUDAStream.h>

#include <functional>
#include <optional>

namespace gpuvet::ml {

/// Where one caller's work goes: a stream of its own, or the CPU.
class Lane {
 public:
  Lane() = default;
  /// `enter_partition` is for a stream of an SM partition.
  Lane(cudaStream_t stream, c10::DeviceIndex device, std::function<void()> enter_partition = {})
      : stream_(c10::cuda::getStreamFromExternal(stream, device)), enter_partition_(std::move(enter_partition)) {}

  /// For all that the calling thread queues from now on.
  void enter() const {
    if (!stream_) return;
    c10::cuda::set_device(stream_->device_index());
    c10::cuda::setCurrentCUDAStream(*stream_);
    if (!enter_partition_) return;
    enter_partition_();
    // Autograd's own thread is in no partition.
    c10::AutogradState::get_tls_state().set_multithreading_enabled(false);
  }
  /// Turns the calling thread back to the whole GPU.
  void leave() const {
    if (enter_partition_) c10::cuda::set_device(stream_->device_index(), /*force=*/true);
  }
  /// For this lane's work alone.
  void wait() const {
    if (stream_) stream_->synchronize();
  }

 private:
  std::optional<c10::cuda::CUDAStream> stream_;
  std::function<void()> enter_partition_;
};

}  // namespace gpuvet::ml
