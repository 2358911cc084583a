#include <fmt/format.h>

#include <algorithm>

#include "workers/blas/gemm.hpp"
#include "workers/blas/rocblas_parameters.hpp"
#include "workers/blas/tuning.hpp"
#include "workers/gpu/device.hpp"
#include "workers/gpu/pacing.hpp"

namespace gpuvet::benchmarks {
namespace {

/// A larger product is by itself longer than a burst.
constexpr std::size_t max_burst_side = 8192;
/// Well within what the driver queues without blocking.
constexpr std::int64_t max_calls_in_sample = 256;

std::int64_t calls_in(Seconds window, Seconds call_time) {
  return std::min(gpu::steps_in(window, call_time), max_calls_in_sample);
}

/// Chooses the fastest way, and gives the time of one call.
Seconds tune(sdk::Job& job, gpu::Gemm& gemm) {
  std::vector<Seconds> call_times(gemm.ways());
  const std::size_t best = gpu::fastest_way(gemm.ways(), Seconds(job.get<double>("tune_time")), [&](std::size_t way) {
    job.checkpoint();
    gemm.choose(way);
    Seconds& call_time = call_times[way];
    // The first call loads the kernel.
    if (call_time == Seconds(0)) call_time = gemm.time(1);
    const std::int64_t calls = calls_in(gpu::burst_window, call_time);
    gpu::rest_before_burst(call_time * calls);
    return call_time = gemm.time(calls) / calls;
  });
  gemm.choose(best);
  return call_times[best];
}

/// False if cuBLASLt has no kernel for it.
bool measure(sdk::Job& job, const gpu::Blas& blas, const gpu::GemmFormat& format, bool burst) {
  const auto side = [&](const char* name) {
    return burst ? std::min(job.get<std::size_t>(name), max_burst_side) : job.get<std::size_t>(name);
  };
  const gpu::GemmShape shape{.m = side("m"), .n = side("n"), .k = side("k")};
  gpu::Gemm gemm(blas, format, shape, gpu::GemmData::random, true, job.seed());
  if (gemm.ways() == 0) return false;

  const std::string metric =
      fmt::format("{}{}_{}", format.name, burst ? "_burst" : "", format.is_integer() ? "iops" : "flops");
  job.start_together();
  job.progress("tuning " + metric);
  const Seconds call_time = tune(job, gemm);
  const gpu::Slowdown slowdown(job);
  const std::int64_t batch = slowdown.fitted(calls_in(burst ? gpu::burst_window : gpu::sustained_window, call_time));
  (burst ? gpu::measure_burst : gpu::measure_sustained)(job, metric, batch, [&](std::int64_t calls) {
    return shape.operations() * static_cast<double>(calls) / gemm.time(slowdown.padded(calls)).count() / giga;
  });
  gemm.verify(job);
  return true;
}

void run(sdk::Job& job) {
  const gpu::Device device = gpu::chosen_device(job);
  const gpu::Blas blas;
  const auto asked = job.texts("precision");
  const auto is_asked = [&](const std::string& name) { return std::ranges::find(asked, name) != asked.end(); };
  if (is_asked("int4_tc")) job.note("int4_tc is left out: cuBLASLt has no 4-bit integer product");
  for (const std::string& name : gpu::with_rocblas_precisions({})) {
    if (is_asked(name)) job.note(name + " is left out: it is AMD's");
  }

  bool any_supported = false;
  for (const auto& format : gpu::precision_formats()) {
    if (!asked.empty() && !is_asked(format.name)) continue;
    bool supported = format.runs_on(device.compute_capability);
    for (const char* rate : {"burst", "sustained"}) {
      if (!supported || !gpu::wants_rate(job, rate)) continue;
      job.attempt(format.name, [&] { supported = measure(job, blas, format, rate == std::string_view("burst")); });
    }
    if (!supported) job.note(format.name + " is left out: this GPU lacks it, or cuBLASLt has no kernel for this size");
    any_supported = any_supported || supported;
  }
  if (!any_supported) throw sdk::JobError(return_code::no_supported_precision, "this GPU has none of the precisions");
}

}  // namespace

sdk::Benchmark gemm_flops() {
  namespace parameter = sdk::parameter;
  auto precisions = gpu::with_rocblas_precisions(gpu::names_of(gpu::precision_formats()));
  precisions.emplace_back("int4_tc");
  const auto side = [](const char* name, const char* help) {
    return parameter::at_most(1 << 20, parameter::integer(name, 16384, 1, help));
  };
  return {{.name = "gemm-flops",
           .summary = "Matrix-product rate in each precision, with autotuned cuBLASLt on random data, or on an AMD GPU "
                      "through rocblas-bench",
           .needs_gpu = true,
           .launch = Launch::each_gpu,
           .parameters = gpu::with_rocblas_parameters(
               {side("m", "Rows of the result."), side("n", "Its columns."), side("k", "Terms in each sum."),
                parameter::texts(
                    "precision", {}, precisions,
                    "Empty, all that the GPU has; others are left out with a note. Those "
                    "without `_tc` do not use the tensor cores. AMD GPUs have `fp64` and those with `_xdlops`."),
                gpu::rates_parameter(),
                parameter::number("tune_time", 3, 0, "About the most seconds spent choosing each algorithm."),
                gpu::device_parameter(), gpu::sustained_warmup_parameter(), gpu::sustained_steps_parameter(),
                parameter::max_time(5), parameter::tolerance(0.2), gpu::slowdown_parameter()}),
           .metrics = {{"<precision>_burst_flops", "GFLOPS", Better::higher,
                        "Median over bursts of about 5 ms, each after a rest, with m, n and k capped at 8192"},
                       {"<precision>_burst_iops", "GIOPS", Better::higher, "The same for integers"},
                       {"<precision>_flops", "GFLOPS", Better::higher,
                        "Under unbroken load, once the power limit has set in"},
                       {"<precision>_iops", "GIOPS", Better::higher, "The same for integers"}}},
          run};
}

}  // namespace gpuvet::benchmarks
