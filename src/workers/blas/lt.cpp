#include "workers/blas/lt.hpp"

#include <fmt/format.h>

#include "protocol/return_code.hpp"
#include "workers/sdk/job.hpp"

namespace gpuvet::gpu {

void check(cublasStatus_t status, std::string_view action) {
  if (status == CUBLAS_STATUS_SUCCESS) return;
  throw sdk::JobError(return_code::exception,
                      fmt::format("cuBLASLt could not {}: {}", action, cublasLtGetStatusString(status)));
}

}  // namespace gpuvet::gpu
