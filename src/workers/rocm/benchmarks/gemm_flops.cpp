#include <fmt/format.h>

#include <algorithm>

#include "base/error.hpp"
#include "workers/blas/rocblas_parameters.hpp"
#include "workers/rocm/blas_bench.hpp"
#include "workers/sdk/benchmark.hpp"
#include "workers/sdk/device_parameter.hpp"

namespace gpuvet::benchmarks {
namespace {

/// SuperBench's, which keeps columns off the same memory channels.
constexpr std::size_t usual_stride = 8384;

struct Precision {
  const char* name;
  const char* function;
  const char* inputs;
  const char* result;
  const char* sums;
};

constexpr std::array precisions{Precision{"fp64", "gemm", "f64_r", "f64_r", "f64_r"},
                                Precision{"fp32_xdlops", "gemm_ex", "f32_r", "f32_r", "f32_r"},
                                Precision{"fp16_xdlops", "gemm_ex", "f16_r", "f16_r", "f32_r"},
                                Precision{"bf16_xdlops", "gemm_ex", "bf16_r", "bf16_r", "f32_r"},
                                Precision{"int8_xdlops", "gemm_ex", "i8_r", "i32_r", "i32_r"}};

std::string stride_of(const sdk::Job& job, const char* name, std::size_t rows) {
  const std::size_t stride = job.find<std::size_t>(name).value_or(std::max(usual_stride, rows));
  if (stride < rows) throw InputError(fmt::format("{} is {}, and its matrix has {} rows", name, stride, rows));
  return std::to_string(stride);
}

std::vector<std::string> common_options(const sdk::Job& job, const gpu::GemmShape& shape) {
  std::vector<std::string> options;
  const auto add = [&](const std::string& name, const std::string& value) {
    options.insert(options.end(), {"--" + name, value});
  };
  for (const char* name : {"transposeA", "transposeB", "initialization"}) add(name, job.text(name));
  for (const char* name : {"alpha", "beta"}) add(name, fmt::format("{}", job.get<double>(name)));
  add("lda", stride_of(job, "lda", job.text("transposeA") == "N" ? shape.m : shape.k));
  add("ldb", stride_of(job, "ldb", job.text("transposeB") == "N" ? shape.k : shape.n));
  for (const char* name : {"ldc", "ldd"}) add(name, stride_of(job, name, shape.m));
  add("cold_iters", std::to_string(job.integer("num_warmup")));
  add("iters", std::to_string(job.integer("num_steps")));
  return options;
}

void run(sdk::Job& job) {
  const gpu::GemmShape shape{job.get<std::size_t>("m"), job.get<std::size_t>("n"), job.get<std::size_t>("k")};
  const std::vector<std::string> common = common_options(job, shape);
  if (job.get<double>("slowdown") > 0) throw InputError("slowdown is only for NVIDIA GPUs");
  const auto asked = job.texts("precision");
  std::vector<Precision> chosen;
  std::ranges::copy_if(precisions, std::back_inserter(chosen),
                       [&](const Precision& one) { return asked.empty() || std::ranges::count(asked, one.name) > 0; });
  for (const std::string& name : asked) {
    if (std::ranges::count(chosen, name, &Precision::name) == 0) job.note(name + " is left out: it is NVIDIA's");
  }
  if (chosen.empty()) throw sdk::JobError(return_code::no_supported_precision, "this GPU has none of the precisions");
  if (std::ranges::count(job.texts("rates"), "sustained") == 0) {
    throw sdk::JobError(return_code::unsupported_architecture, "rocblas-bench measures no bursts; leave `rates` out");
  }

  const fs::path program = rocm::find_program(job, "rocblas-bench", "install ROCm's rocblas-benchmarks");
  const std::string device = std::to_string(rocm::chosen_ordinal(job));
  for (const Precision& one : chosen) {
    job.attempt(one.name, [&] {
      std::vector<std::string> options{
          "-f",       one.function, "-r",       one.inputs, "--a_type",       one.inputs, "--b_type", one.inputs,
          "--c_type", one.result,   "--d_type", one.result, "--compute_type", one.sums,   "--device", device};
      options.insert(options.end(), common.begin(), common.end());
      const bool is_integer = std::string_view(one.name).starts_with("int");
      job.report(fmt::format("{}_{}", one.name, is_integer ? "iops" : "flops"),
                 rocm::run_blas_bench(job, program, shape, options));
    });
  }
}

}  // namespace

/// Suites are checked against the blas worker's declaration, so this one must take all of its parameters.
sdk::Benchmark gemm_flops() {
  namespace parameter = sdk::parameter;
  std::vector<ParameterSpec> parameters{
      parameter::texts("precision", {}, gpu::with_rocblas_precisions({"fp64"}), "Empty, all."),
      parameter::texts("rates", {"sustained"}, {"burst", "sustained"}, "No burst is measured."),
      parameter::integer("num_warmup", 5, 0, "Calls to warm up with."),
      parameter::integer("num_steps", 10, 1, "Calls to measure."), sdk::device_parameter()};
  for (const char* name : {"m", "n", "k"}) parameters.push_back(parameter::integer(name, 16384, 1, "Of the product."));
  for (const char* name : {"tune_time", "max_time", "tolerance", "slowdown"}) {
    parameters.push_back(parameter::number(name, 0, 0, "Only for NVIDIA GPUs."));
  }
  return {{.name = "gemm-flops",
           .summary = "Matrix-product rate in each precision, through rocblas-bench",
           .needs_gpu = true,
           .launch = Launch::each_gpu,
           .parameters = gpu::with_rocblas_parameters(parameters),
           .metrics = {{"<precision>_flops", "GFLOPS", Better::higher, "Mean over the calls"},
                       {"<precision>_iops", "GIOPS", Better::higher, "The same for integers"}}},
          run};
}

}  // namespace gpuvet::benchmarks
