#include <fmt/format.h>

#include <algorithm>

#include "workers/rocm/blas_bench.hpp"
#include "workers/sdk/benchmark.hpp"
#include "workers/sdk/device_parameter.hpp"

namespace gpuvet::benchmarks {
namespace {

struct InputType {
  const char* name;
  const char* inputs;
  const char* result;
};

constexpr std::array input_types{InputType{"fp32", "f32_r", "f32_r"}, InputType{"fp16", "f16_r", "f16_r"},
                                 InputType{"bf16", "bf16_r", "bf16_r"}, InputType{"fp8", "f8_r", "f16_r"}};

std::vector<std::string> options_for(const sdk::Job& job, const InputType& type, int device) {
  std::vector<std::string> options{"--a_type",  type.inputs, "--b_type",  type.inputs,      "--c_type",
                                   type.result, "--d_type",  type.result, "--compute_type", "f32_r"};
  const auto add = [&](const std::string& name, const std::string& value) {
    options.insert(options.end(), {"--" + name, value});
  };
  for (const char* name : {"transA", "transB", "initialization"}) add(name, job.text(name));
  add("cold_iters", std::to_string(job.integer("num_warmup")));
  add("iters", std::to_string(job.integer("num_steps")));
  add("device", std::to_string(device));
  return options;
}

void run(sdk::Job& job) {
  const auto shapes = gpu::expand_shapes(job.texts("shapes"), job.text("batch"));
  const fs::path program = rocm::find_program(job, "hipblaslt-bench", "install ROCm's hipblaslt-benchmarks");
  const int device = rocm::chosen_ordinal(job);
  for (const InputType& type : input_types) {
    if (std::ranges::count(job.texts("in_types"), type.name) == 0) continue;
    const std::vector<std::string> options = options_for(job, type, device);
    for (const gpu::GemmShape& shape : shapes) {
      const auto metric = fmt::format("{}_{}_{}_{}_{}_flops", type.name, shape.matrices(), shape.m, shape.n, shape.k);
      job.attempt(metric,
                  [&] { job.report(metric, rocm::run_blas_bench(job, program, shape, options) * giga / tera); });
    }
  }
}

}  // namespace

sdk::Benchmark hipblaslt_gemm() {
  namespace parameter = sdk::parameter;
  auto shapes = parameter::texts("shapes", {"2048,2048,2048", "4096,4096,4096", "8192,8192,8192"}, {},
                                 "Each is m,n,k, with ranges as in `cublaslt-gemm`.");
  shapes.pattern = gpu::shape_pattern();
  auto batch = parameter::text("batch", "0", {}, "Products in a call, or a range of them; 0 is not batched.");
  batch.pattern = gpu::batch_pattern();
  return {{.name = "hipblaslt-gemm",
           .summary = "Matrix-product rate of an AMD GPU, through hipblaslt-bench",
           .needs_gpu = true,
           .launch = Launch::each_gpu,
           .parameters = {shapes, batch,
                          parameter::texts("in_types", {"fp16"}, {"fp32", "fp16", "bf16", "fp8"}, "The inputs' types."),
                          parameter::integer("num_warmup", 20, 0, "Calls to warm up with."),
                          parameter::integer("num_steps", 50, 1, "Calls to measure."),
                          parameter::text("initialization", "rand_int", {"rand_int", "trig_float", "hpl"},
                                          "The kind of data."),
                          parameter::text("transA", "N", {"N", "T", "C"}, "Whether A is transposed."),
                          parameter::text("transB", "N", {"N", "T", "C"}, "Whether B is."), sdk::device_parameter()},
           .metrics = {{"<type>_<batch>_<m>_<n>_<k>_flops", "TFLOPS", Better::higher,
                        "Mean over the calls. The batch of a product that is not batched is 1"}}},
          run};
}

}  // namespace gpuvet::benchmarks
