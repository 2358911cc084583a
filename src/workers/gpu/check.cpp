#include "workers/gpu/check.hpp"

#include <fmt/format.h>

#include "protocol/return_code.hpp"
#include "workers/sdk/job.hpp"

namespace gpuvet::gpu {
namespace {

#ifdef GPUVET_HIP
constexpr const char* runtime = "HIP";
constexpr const char* fitting_code = "; build again on this machine, or name its GPU in GPUVET_HIP_TARGETS";

std::string driver_hint(cudaError_t status) {
  return status == cudaErrorInsufficientDriver ? "; this build needs a newer amdgpu" : "";
}
#else
constexpr const char* runtime = "CUDA";
constexpr const char* fitting_code = "; gpuvet runs on Turing and later";

std::string driver_hint(cudaError_t status) {
  if (status != cudaErrorInsufficientDriver && status != cudaErrorStubLibrary) return {};
  return fmt::format("; this build needs an NVIDIA driver for CUDA {} or later", CUDART_VERSION / 1000);
}
#endif

}  // namespace

void check(cudaError_t status, std::string_view action) {
  if (status == cudaSuccess) return;
  // Clears the error if it can be cleared, so that it is not reported again by the next sub-test.
  static_cast<void>(cudaGetLastError());
  int code = return_code::exception;
  std::string hint = driver_hint(status);
  if (status == cudaErrorNoDevice || status == cudaErrorInvalidDevice || !hint.empty()) {
    code = return_code::device_not_found;
  } else if (status == cudaErrorNoKernelImageForDevice) {
    code = return_code::unsupported_architecture;
    hint = fitting_code;
  }
  throw sdk::JobError(code, fmt::format("{} could not {}: {}{}", runtime, action, cudaGetErrorString(status), hint));
}

}  // namespace gpuvet::gpu
