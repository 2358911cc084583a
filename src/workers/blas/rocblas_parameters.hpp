#pragma once

#include <fmt/format.h>

#include <string>
#include <vector>

#include "workers/sdk/parameters.hpp"

// What `gemm-flops` takes for AMD GPUs. The blas worker declares it too, since a suite may be planned on any machine.
namespace gpuvet::gpu {

inline std::vector<std::string> with_rocblas_precisions(std::vector<std::string> precisions) {
  precisions.insert(precisions.end(), {"fp32_xdlops", "fp16_xdlops", "bf16_xdlops", "int8_xdlops"});
  return precisions;
}

inline std::vector<ParameterSpec> with_rocblas_parameters(std::vector<ParameterSpec> own) {
  namespace parameter = sdk::parameter;
  const auto stride = [](const char* name, char matrix) {
    const auto help = fmt::format("AMD only: the leading dimension of {}; unset, 8384, or its rows if more.", matrix);
    return parameter::at_most(1 << 30, parameter::integer(name, std::nullopt, 1, help));
  };
  own.insert(own.end(), {parameter::text("transposeA", "N", {"N", "T", "C"}, "AMD only: whether A is transposed."),
                         parameter::text("transposeB", "T", {"N", "T", "C"}, "AMD only: whether B is."),
                         stride("lda", 'A'), stride("ldb", 'B'), stride("ldc", 'C'), stride("ldd", 'D'),
                         parameter::number("alpha", 1, -1e9, "AMD only: the factor of the product."),
                         parameter::number("beta", 0, -1e9, "AMD only: the factor of C."),
                         parameter::text("initialization", "hpl", {"rand_int", "trig_float", "hpl"},
                                         "AMD only: the kind of data.")});
  return own;
}

}  // namespace gpuvet::gpu
