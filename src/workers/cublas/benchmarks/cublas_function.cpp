#include <cublas_v2.h>
#include <fmt/format.h>

#include <memory>

#include "workers/calls/measuring.hpp"
#include "workers/calls/product.hpp"
#include "workers/gpu/device.hpp"

namespace gpuvet::benchmarks {
namespace {

using calls::DeviceValues;
using calls::Product;

/// With `correctness`, the host spends about a second on a call.
constexpr std::size_t thorough_effort = 32 * calls::usual_effort;

void check(cublasStatus_t status, std::string_view action) {
  if (status == CUBLAS_STATUS_SUCCESS) return;
  throw sdk::JobError(return_code::exception,
                      fmt::format("cuBLAS could not {}: {}", action, cublasGetStatusString(status)));
}

struct Operands {
  DeviceValues a;
  DeviceValues b;
  DeviceValues c;
};

cublasStatus_t multiply(cublasHandle_t handle, const Product& product, const Operands& operands) {
  const auto& [a, b, c] = operands;
  const int m = product.m;
  const int n = product.n;
  const int k = product.k;
  const cublasOperation_t a_op = product.transposes_a ? CUBLAS_OP_T : CUBLAS_OP_N;
  const cublasOperation_t b_op = product.transposes_b ? CUBLAS_OP_T : CUBLAS_OP_N;
  const int a_rows = product.transposes_a ? k : m;
  const int b_rows = product.transposes_b ? n : k;
  const std::int64_t a_size = std::int64_t{m} * k;
  const std::int64_t b_size = std::int64_t{k} * n;
  const std::int64_t c_size = std::int64_t{m} * n;
  const cuComplex alpha{1, 0};
  const cuComplex beta{product.accumulates() ? 1.0F : 0.0F, 0};
  const cudaDataType_t type = product.storage == calls::Storage::f16 ? CUDA_R_16F : CUDA_R_32F;
  const cublasGemmAlgo_t algorithm = product.uses_tensor_cores ? CUBLAS_GEMM_DEFAULT_TENSOR_OP : CUBLAS_GEMM_DEFAULT;
  switch (product.function) {
    case Product::Function::sgemm:
      return cublasSgemm(handle, a_op, b_op, m, n, k, &alpha.x, a.data<float>(), a_rows, b.data<float>(), b_rows,
                         &beta.x, c.data<float>(), m);
    case Product::Function::cgemm:
      return cublasCgemm(handle, a_op, b_op, m, n, k, &alpha, a.data<cuComplex>(), a_rows, b.data<cuComplex>(), b_rows,
                         &beta, c.data<cuComplex>(), m);
    case Product::Function::gemm_ex:
      return cublasGemmEx(handle, a_op, b_op, m, n, k, &alpha.x, a.data(), type, a_rows, b.data(), type, b_rows,
                          &beta.x, c.data(), type, m, CUBLAS_COMPUTE_32F, algorithm);
    case Product::Function::gemm_batched_ex:
      return cublasGemmStridedBatchedEx(handle, a_op, b_op, m, n, k, &alpha.x, a.data(), type, a_rows, a_size, b.data(),
                                        type, b_rows, b_size, &beta.x, c.data(), type, m, c_size, product.batch,
                                        CUBLAS_COMPUTE_32F, algorithm);
    case Product::Function::sgemm_batched:
      return cublasSgemmStridedBatched(handle, a_op, b_op, m, n, k, &alpha.x, a.data<float>(), a_rows, a_size,
                                       b.data<float>(), b_rows, b_size, &beta.x, c.data<float>(), m, c_size,
                                       product.batch);
    case Product::Function::cgemm_3m_batched:
      return cublasCgemm3mStridedBatched(handle, a_op, b_op, m, n, k, &alpha, a.data<cuComplex>(), a_rows, a_size,
                                         b.data<cuComplex>(), b_rows, b_size, &beta, c.data<cuComplex>(), m, c_size,
                                         product.batch);
  }
  return CUBLAS_STATUS_NOT_SUPPORTED;
}

void measure(sdk::Job& job, cublasHandle_t handle, const gpu::Stream& stream, const Product& product) {
  const Operands operands{{product.storage, product.a_count(), stream},
                          {product.storage, product.b_count(), stream},
                          {product.storage, product.c_count(), stream}};
  const auto call = [&] { check(multiply(handle, product, operands), "multiply"); };
  const std::uint64_t seed = calls::data_seed(job);
  const auto a = operands.a.draw(seed, 0);
  const auto b = operands.b.draw(seed, 1);
  const auto c = product.accumulates() ? operands.c.draw(seed, 2) : std::vector<float>();
  const bool is_constant = !job.flag("random_data") && !job.flag("correctness");
  if (is_constant) {
    operands.a.write(std::vector<float>(a.size(), 2));
    operands.b.write(std::vector<float>(b.size(), 3));
  }
  calls::measure_call(job, calls::Warmup::calls, product.stem, stream, call);

  // Constants hide most faults, and the sum of all the timed calls has been rounded too often to be judged.
  if (is_constant) {
    operands.a.write(a);
    operands.b.write(b);
  }
  if (product.accumulates()) operands.c.write(c);
  if (is_constant || product.accumulates()) call();

  const calls::Reference reference = product.reference(a, b, c, job.find<double>("eps"));
  const calls::Audit found = calls::audit(operands.c.read(), reference, job.seed(),
                                          job.flag("correctness") ? thorough_effort : calls::usual_effort);
  calls::report_audit(job, product.stem, found, reference);
  if (!job.flag("correctness")) return;
  job.report(product.stem + "_correctness", found.faults() == 0 ? 1 : 0);
  job.report(product.stem + "_error_rate", found.error_rate());
}

void run(sdk::Job& job) {
  const auto products = calls::chosen_calls<Product>(job, calls::default_products());
  gpu::chosen_device(job);
  const gpu::Stream stream;
  cublasHandle_t handle = nullptr;
  check(cublasCreate(&handle), "start");
  const std::unique_ptr<cublasContext, cublasStatus_t (*)(cublasHandle_t)> owner(handle, cublasDestroy);
  check(cublasSetStream(handle, stream.get()), "take a stream");
  for (const Product& product : products) job.attempt(product.stem, [&] { measure(job, handle, stream, product); });
}

}  // namespace

sdk::Benchmark cublas_function() {
  namespace parameter = sdk::parameter;
  auto random_data =
      parameter::flag("random_data", "Off, the timed calls multiply twos by threes, which draws less power.");
  random_data.default_value = true;
  return {
      {.name = "cublas-function",
       .summary = "Time of single cuBLAS calls, each checked against FP64 arithmetic on the host",
       .needs_gpu = true,
       .launch = Launch::each_gpu,
       .parameters = calls::with_call_parameters(
           calls::Warmup::calls,
           {parameter::flag("correctness", "Compare 32 times as many elements, and report the outcome as metrics."),
            parameter::number(
                "eps", std::nullopt, 0,
                "The relative error allowed for each term of a sum, if that is less than rounding explains."),
            random_data}),
       .metrics = {calls::time_metric(),
                   {"name_<call>_correctness", "", Better::higher, "With `correctness`: 1 if all was right, else 0"},
                   {"name_<call>_error_rate", "", Better::lower,
                    "With `correctness`: the share of the compared elements that were wrong"}}},
      run};
}

}  // namespace gpuvet::benchmarks
