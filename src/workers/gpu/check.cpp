#include "workers/gpu/check.hpp"

#include <fmt/format.h>

#include "protocol/return_code.hpp"
#include "workers/sdk/job.hpp"

namespace gpuvet::gpu {

void check(cudaError_t status, std::string_view action) {
  if (status == cudaSuccess) return;
  // Clears the error if it can be cleared, so that it is not reported again by the next sub-test.
  static_cast<void>(cudaGetLastError());
  int code = return_code::exception;
  std::string hint;
  if (status == cudaErrorNoDevice || status == cudaErrorInvalidDevice) {
    code = return_code::device_not_found;
  } else if (status == cudaErrorInsufficientDriver || status == cudaErrorStubLibrary) {
    code = return_code::device_not_found;
    hint = fmt::format("; this build needs an NVIDIA driver for CUDA {} or later", CUDART_VERSION / 1000);
  } else if (status == cudaErrorNoKernelImageForDevice) {
    code = return_code::unsupported_architecture;
    hint = "; gpuvet runs on Turing and later";
  }
  throw sdk::JobError(code, fmt::format("CUDA could not {}: {}{}", action, cudaGetErrorString(status), hint));
}

}  // namespace gpuvet::gpu
