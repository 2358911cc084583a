#include <fmt/format.h>

#include <algorithm>
#include <thread>

#include "workers/blas/gemm.hpp"
#include "workers/blas/tuning.hpp"
#include "workers/gpu/device.hpp"
#include "workers/gpu/pacing.hpp"

namespace gpuvet::benchmarks {
namespace {

constexpr Seconds max_tuning_time{10};
/// As long as the GPU needs to forget a load that reached its power limit.
constexpr Seconds rest_before_figure{0.25};

void tune(sdk::Job& job, gpu::Gemm& gemm) {
  gemm.choose(gpu::fastest_way(gemm.ways(), max_tuning_time, [&](std::size_t way) {
    job.checkpoint();
    gemm.choose(way);
    // Without a rest, a way would be charged for the power that the one before it drew.
    gpu::rest_before_burst(gemm.time(1) * job.integer("num_steps_autotune"));
    gemm.time(job.integer("num_warmup_autotune"));
    return gemm.time(job.integer("num_steps_autotune"));
  }));
}

void measure(sdk::Job& job, const gpu::Blas& blas, const gpu::GemmFormat& format, const gpu::GemmShape& shape,
             const std::string& metric) {
  gpu::Gemm gemm(blas, format, shape, gpu::GemmData::constant, false, job.seed());
  if (gemm.ways() == 0) {
    throw sdk::JobError(return_code::invalid_argument, "cuBLASLt has no kernel for this type at this size");
  }
  if (job.flag("enable_autotune")) tune(job, gemm);
  gemm.time(1);
  // SuperBench starts a process for each figure, and so starts on a rested GPU.
  std::this_thread::sleep_for(rest_before_figure);

  sdk::Sampling sampling = job.sampling();
  sampling.batch = 25;
  // SuperBench counts k multiplications and k - 1 additions.
  const double operations = shape.operations() * (1 - (0.5 / static_cast<double>(shape.k)));
  job.measure(metric, sampling, [&](std::int64_t calls) {
    return operations * static_cast<double>(calls) / gemm.time(calls).count() / tera;
  });
  gemm.verify(job);
}

void run(sdk::Job& job) {
  const auto shapes = gpu::expand_shapes(job.texts("shapes"), job.text("batch"));
  const gpu::Device device = gpu::chosen_device(job);
  if (job.flag("enable_ncu_profiling")) {
    job.problem(return_code::invalid_argument,
                "gpuvet does not collect Nsight Compute's counters; put `ncu` in the mode's prefix instead");
  }
  const gpu::Blas blas;
  const auto asked = job.texts("in_types");
  for (const auto& format : gpu::input_type_formats()) {
    if (std::ranges::find(asked, format.name) == asked.end()) continue;
    if (!format.runs_on(device.compute_capability)) {
      job.problem(return_code::no_supported_precision, fmt::format("this GPU has no {}", format.name));
      continue;
    }
    for (const auto& shape : shapes) {
      const auto metric = fmt::format("{}_{}_{}_{}_{}_flops", format.name, shape.batch, shape.m, shape.n, shape.k);
      job.attempt(metric, [&] { measure(job, blas, format, shape, metric); });
    }
  }
}

}  // namespace

sdk::Benchmark cublaslt_gemm() {
  namespace parameter = sdk::parameter;
  auto shapes = parameter::texts("shapes", {"2048,2048,2048", "4096,4096,4096", "8192,8192,8192"}, {},
                                 "Each is m,n,k. A size may be a range: start:stop (doubling), start:stop:xF or "
                                 "start:stop:+STEP.");
  shapes.pattern = gpu::shape_pattern();
  auto batch = parameter::text("batch", "0", {}, "Products in a call, or a range of them; 0 is not batched.");
  batch.pattern = gpu::batch_pattern();
  return {{.name = "cublaslt-gemm",
           .summary = "Matrix-product rate by SuperBench's method: constant data and a fixed, short run",
           .needs_gpu = true,
           .launch = Launch::each_gpu,
           .parameters = {shapes, batch,
                          parameter::texts("in_types", {"fp8e4m3"}, gpu::names_of(gpu::input_type_formats()),
                                           "The inputs' types; fp32 may use TF32."),
                          parameter::integer("num_warmup", 20, 0, "Calls to warm up with."),
                          parameter::integer("num_steps", 50, 1, "Calls to measure."),
                          parameter::flag("enable_autotune", "Time cuBLASLt's algorithms, and take the fastest."),
                          parameter::integer("num_warmup_autotune", 20, 0, "Calls to warm up each trial with."),
                          parameter::integer("num_steps_autotune", 50, 1, "Calls in each trial."),
                          parameter::flag("enable_ncu_profiling", "Not offered: the job reports an error."),
                          parameter::texts("profiling_metrics", {}, {}, "Accepted for SuperBench's sake, and unused."),
                          gpu::device_parameter()},
           .metrics = {{"<type>_<batch>_<m>_<n>_<k>_flops", "TFLOPS", Better::higher,
                        "Part burst and part throttled, so prefer gemm-flops for judging a GPU"}}},
          run};
}

}  // namespace gpuvet::benchmarks
