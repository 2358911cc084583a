#include "judge/weights/method.hpp"

#include <fmt/format.h>
#include <fnmatch.h>

#include <algorithm>

#include "base/units.hpp"
#include "judge/causes.hpp"
#include "judge/jobs.hpp"
#include "judge/weights/weights.hpp"

namespace gpuvet::weights {
namespace {

using judge::Finding;
using judge::Status;

constexpr int first_with_bf16 = 80;
/// Work is divided for longer than a burst, and only a sustained rate shows a power limit. The first half of this time
/// lets the limit set in. With the starts of CUDA and cuBLASLt, it keeps the command within 3 s.
constexpr double sustained_s = 1.2;
/// Fills the largest GPU, fits the smallest slice, and takes 1.5 ms on an H100.
constexpr int gemm_side = 8192;
/// Four times the largest L2 cache. Three such arrays fit in 2 GiB.
constexpr std::int64_t stream_bytes = 512 * mib;

Json list(const char* value) { return Json::array({value}); }

const Figure* figure_like(const results::JobResult& result, const std::string& wildcard) {
  const auto found = std::ranges::find_if(
      result.figures, [&](const Figure& figure) { return fnmatch(wildcard.c_str(), figure.metric.c_str(), 0) == 0; });
  return found == result.figures.end() ? nullptr : &*found;
}

std::optional<std::int64_t> count_like(const results::JobResult& result, const std::string& wildcard) {
  const Figure* figure = figure_like(result, wildcard);
  if (figure == nullptr || figure->value < 1 || figure->value > giga) return std::nullopt;
  return static_cast<std::int64_t>(figure->value);
}

Finding doubt(const results::JobResult& result, const judge::Cause& cause, const char* message) {
  return {.status = Status::warn,
          .code = cause.code,
          .check = result.job.key,
          .message = message,
          .cause = cause.cause,
          .action = "Measure again when that is over; this figure is not kept."};
}

std::vector<Finding> doubts(const machine::Inventory& inventory, const results::JobResult& result,
                            const Figure& figure) {
  std::vector<Finding> findings;
  if (const auto users = judge::users_so_far({.inventory = inventory, .jobs = {result}}, result.job.device)) {
    findings.push_back(doubt(result, *users, "It was measured beside other work, and may be faster."));
  }
  if (const auto cause = judge::hardware_slowdown(figure.telemetry)) {
    findings.push_back(doubt(result, *cause, "It had to slow down to protect itself."));
  }
  return findings;
}

}  // namespace

Method compute_method(const machine::Inventory& inventory, bool has_blas) {
  const auto has_bf16 = [](const machine::Gpu& gpu) { return gpu.compute_capability >= first_with_bf16; };
  Json parameters{{"rates", list("sustained")}, {"max_time", sustained_s}};
  if (!has_blas || !std::ranges::all_of(inventory.gpus, has_bf16)) {
    return {"tensor-flops", parameters, "sustained_flops", "TFLOPS"};
  }
  parameters.update(
      Json{{"precision", list("bf16_tc")}, {"m", gemm_side}, {"n", gemm_side}, {"k", gemm_side}, {"tune_time", 0}});
  return {"gemm-flops", parameters, "bf16_tc_flops", "GFLOPS"};
}

Method memory_method() {
  return {"gpu-stream",
          {{"kernels", list("TRIAD")}, {"block_sizes", {512}}, {"size", stream_bytes}, {"max_time", 0.4}},
          "STREAM_TRIAD_*_bw",
          "GB/s"};
}

Method model_method(const std::string& model) {
  return {"pytorch-" + model,
          {{"precision", list("float32")},
           {"engine", "graph"},
           {"exclude_copy_time", true},
           {"sample_count", 64},
           {"max_time", 3}},
          "*_step_time",
          "samples/s"};
}

Method partition_method(const std::string& model) {
  return {"blocking-inference", {{"model", model}}, "*[0-9]_latency", "samples/s"};
}

Reading read_job(const Method& method, const machine::Inventory& inventory, const results::JobResult& result) {
  Reading reading{.findings = judge::job_faults(inventory, result)};
  // Their own actions speak of a run folder, and there is none.
  const std::string again =
      fmt::format("`CUDA_VISIBLE_DEVICES={} gpuvet benchmark run {}` keeps a log of the same benchmark.",
                  result.job.device, method.benchmark);
  for (Finding& fault : reading.findings) {
    fault.message += fault.message.ends_with('.') ? " It gets no weight." : ". It gets no weight.";
    fault.action = fault.status == Status::fail ? "Keep work off it, and run gpuvet check." : again;
  }
  reading.ran_out_of_memory = reading.findings.size() == 1 && !result.problems.empty() &&
                              result.problems.front().situation.kind == Situation::Kind::batch_too_large;
  if (!reading.findings.empty()) return reading;

  const Figure* figure = figure_like(result, method.metric);
  if (figure == nullptr || !is_usable(figure->value)) {
    reading.findings.push_back({.status = Status::error,
                                .code = "no-figure",
                                .check = result.job.key,
                                .message = fmt::format("{} gave no usable figure. It gets no weight.", result.job.key),
                                .cause = result.notes.empty() ? "" : result.notes.back(),
                                .action = again});
    return reading;
  }
  reading.value = figure->value;
  reading.batch_size = count_like(result, "*_batch_size");
  reading.sm_count = count_like(result, "*_sm_count");
  reading.findings = doubts(inventory, result, *figure);
  return reading;
}

}  // namespace gpuvet::weights
