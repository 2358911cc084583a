#include "workers/blas/format.hpp"

#include <algorithm>
#include <array>

namespace gpuvet::gpu {
namespace {

using enum Element;

// Each tolerance is at least three times the largest error that rounding causes, and a wrong term or sign is of size 1.
constexpr double exact = 0;
constexpr double fp64_error = 1e-11;
constexpr double fp32_error = 2e-4;
constexpr double short_output_error = 0.05;
/// FP16 sums, and FP8's fast sums, keep only some 11 to 14 bits.
constexpr double short_sum_error = 0.5;

/// FP4 came with CUDA 12.8.
constexpr int fp4_since = CUDART_VERSION >= 12080 ? 100 : 10000;
constexpr int fp4_data_type = 33;

}  // namespace

bool GemmFormat::runs_on(int compute_capability) const {
  // Only the data-centre chips, whose minor version is 0, have FP64 tensor cores.
  const bool needs_data_centre = a == f64 && units == Units::tensor_cores;
  const bool is_data_centre = compute_capability == 80 || compute_capability == 90 || compute_capability == 100;
  return compute_capability >= since && (is_data_centre || !needs_data_centre);
}

std::vector<GemmFormat> precision_formats() {
  constexpr auto vector = Units::vector_units;
  constexpr auto tensor = Units::tensor_cores;
  return {{"fp64", f64, f64, f64, CUBLAS_COMPUTE_64F, vector, 0, fp64_error},
          {"fp32", f32, f32, f32, CUBLAS_COMPUTE_32F, vector, 0, fp32_error},
          {"fp16", f16, f16, f16, CUBLAS_COMPUTE_16F, vector, 0, short_sum_error},
          {"fp64_tc", f64, f64, f64, CUBLAS_COMPUTE_64F, tensor, 80, fp64_error},
          {"tf32_tc", f32, f32, f32, CUBLAS_COMPUTE_32F_FAST_TF32, tensor, 80, short_output_error},
          {"bf16_tc", bf16, bf16, bf16, CUBLAS_COMPUTE_32F, tensor, 80, short_output_error},
          {"fp16_tc", f16, f16, f16, CUBLAS_COMPUTE_16F, tensor, 0, short_sum_error},
          {"fp8_tc", e4m3, e4m3, bf16, CUBLAS_COMPUTE_32F, tensor, 89, short_sum_error},
          {"fp4_tc", e2m1, e2m1, bf16, CUBLAS_COMPUTE_32F, tensor, fp4_since, short_output_error},
          {"int8_tc", i8, i8, i32, CUBLAS_COMPUTE_32I, tensor, 0, exact}};
}

std::vector<GemmFormat> input_type_formats() {
  constexpr auto any = Units::any;
  return {{"fp64", f64, f64, f64, CUBLAS_COMPUTE_64F, any, 0, fp64_error},
          {"fp32", f32, f32, f32, CUBLAS_COMPUTE_32F_FAST_TF32, any, 0, short_output_error},
          {"fp16", f16, f16, f16, CUBLAS_COMPUTE_32F, any, 0, short_output_error},
          {"bf16", bf16, bf16, bf16, CUBLAS_COMPUTE_32F, any, 80, short_output_error},
          {"fp8e4m3", e4m3, e4m3, f16, CUBLAS_COMPUTE_32F, any, 89, short_sum_error},
          {"fp8e5m2", e5m2, e4m3, f16, CUBLAS_COMPUTE_32F, any, 89, short_sum_error},
          {"fp4e2m1", e2m1, e2m1, f16, CUBLAS_COMPUTE_32F, any, fp4_since, short_output_error},
          {"int8", i8, i8, i8, CUBLAS_COMPUTE_32I, any, 0, exact}};
}

std::vector<std::string> names_of(const std::vector<GemmFormat>& formats) {
  std::vector<std::string> names(formats.size());
  std::ranges::transform(formats, names.begin(), &GemmFormat::name);
  return names;
}

std::size_t bytes_of(Element type, std::size_t count) {
  constexpr std::array<std::size_t, 9> bits{64, 32, 16, 16, 8, 8, 4, 8, 32};
  return ((count * bits.at(static_cast<std::size_t>(type))) + 7) / 8;
}

cudaDataType_t data_type(Element type) {
  const std::array types{CUDA_R_64F,
                         CUDA_R_32F,
                         CUDA_R_16F,
                         CUDA_R_16BF,
                         CUDA_R_8F_E4M3,
                         CUDA_R_8F_E5M2,
                         static_cast<cudaDataType_t>(fp4_data_type),
                         CUDA_R_8I,
                         CUDA_R_32I};
  return types.at(static_cast<std::size_t>(type));
}

}  // namespace gpuvet::gpu
