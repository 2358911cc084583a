#include "workers/calls/measuring.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstdio>

#include "workers/gpu/device.hpp"
#include "workers/gpu/pacing.hpp"

namespace gpuvet::calls {
namespace {

/// SuperBench's.
constexpr std::int64_t usual_calls_in_step = 1000;
/// The wait at the end of a step then adds a thousandth.
constexpr Seconds adaptive_step{0.01};

}  // namespace

std::vector<ParameterSpec> with_call_parameters(Warmup warmup, std::vector<ParameterSpec> own) {
  namespace parameter = sdk::parameter;
  auto warmup_count = parameter::warmup_steps("num_warmup");
  if (warmup == Warmup::calls) warmup_count.help = "Calls to warm up with; unset, until steady.";
  own.insert(own.end(),
             {parameter::texts("config_json_str", {}, {}, "The calls, each as a JSON object; empty, SuperBench's."),
              warmup_count, parameter::measured_steps("num_steps"),
              parameter::at_most(
                  1e6, parameter::integer("num_in_step", std::nullopt, 1,
                                          "Calls in a step; unset, 1000 if steps are counted, else 10 ms of them.")),
              parameter::integer("random_seed", 33931, 0, "The seed of the operands."), parameter::max_time(0.6),
              parameter::tolerance(0.2), gpu::device_parameter()});
  return own;
}

MetricSpec time_metric() {
  return {"name_<call>_time", "us", Better::lower, "Mean time of a call. The name holds its keys and values, sorted"};
}

std::uint64_t data_seed(const sdk::Job& job) { return job.get<std::uint64_t>("random_seed"); }

void measure_call(sdk::Job& job, Warmup warmup, const std::string& stem, const gpu::Stream& stream,
                  const std::function<void()>& call) {
  const auto time_of_one = [&](std::int64_t calls) {
    const auto start = Clock::now();
    for (std::int64_t i = 0; i < calls; ++i) call();
    stream.wait();
    return since(start) / static_cast<double>(calls);
  };
  // The first call loads its kernel.
  time_of_one(1);

  // The loop counts calls, so that a sample is one of SuperBench's steps.
  sdk::Sampling sampling = job.sampling();
  const bool warms_in_steps = warmup == Warmup::steps && sampling.warmup_steps;
  const auto given = job.find<std::int64_t>("num_in_step");
  sampling.batch = given.value_or(usual_calls_in_step);
  if (warms_in_steps) *sampling.warmup_steps *= sampling.batch;
  if (sampling.steps) {
    *sampling.steps *= sampling.batch;
  } else if (!given) {
    sampling.batch = std::min(usual_calls_in_step, gpu::steps_in(adaptive_step, time_of_one(8)));
  }
  sampling.statistic = sdk::Statistic::mean;
  // SuperBench's 100,000 calls run at the clock that the power limit leaves.
  sampling.min_warmup_share = 0.4;
  sampling.min_sampling_share = 0.3;
  job.measure(stem + "_time", sampling, [&](std::int64_t calls) { return time_of_one(calls).count() * 1e6; });
}

void report_audit(sdk::Job& job, const std::string& stem, const Audit& found, const Reference& reference) {
  fmt::print("{}: compared {} of {} elements; the worst error is {:.2g} of that allowed\n", stem, found.compared,
             reference.elements, found.worst_error / reference.allowed_error);
  static_cast<void>(std::fflush(stdout));
  if (found.faults() > 0) job.mismatch(fmt::format("{}: {}", stem, found.describe()), found.faults());
}

}  // namespace gpuvet::calls
