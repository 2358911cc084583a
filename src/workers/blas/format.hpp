#pragma once

#include <cublasLt.h>

#include <string>
#include <vector>

#include "workers/blas/kernels/matrix.hpp"

namespace gpuvet::gpu {

enum class Units { any, tensor_cores, vector_units };

/// The types of a GEMM, and the hardware that may do it.
struct GemmFormat {
  std::string name;
  Element a;
  Element b;
  Element d;
  cublasComputeType_t compute;
  Units units;
  /// The first compute capability that has it.
  int since;
  /// See Product::tolerance; for a depth up to 16384.
  double tolerance;

  bool is_integer() const { return a == Element::i8; }
  bool is_fp8() const { return a == Element::e4m3 || a == Element::e5m2; }
  /// Formats of 8 bits or fewer have fast kernels only with both operands contiguous in depth.
  bool allows_any_layout() const { return !is_integer() && !is_fp8() && a != Element::e2m1; }
  bool runs_on(int compute_capability) const;
};

/// The precisions of `gemm-flops`, and the input types of `cublaslt-gemm`.
std::vector<GemmFormat> precision_formats();
std::vector<GemmFormat> input_type_formats();

std::vector<std::string> names_of(const std::vector<GemmFormat>& formats);

std::size_t bytes_of(Element type, std::size_t count);
cudaDataType_t data_type(Element type);

}  // namespace gpuvet::gpu
