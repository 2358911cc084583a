#include "workers/gpu/pacing.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <thread>

namespace gpuvet::gpu {

std::int64_t steps_in(Seconds window, Seconds step_time) {
  return std::llround(std::clamp(window / step_time, 1.0, 1e9));
}

ParameterSpec slowdown_parameter() {
  return sdk::parameter::at_most(0.9,
                                 sdk::parameter::number("slowdown", 0, 0,
                                                        "Adds uncounted work, so that the rates fall by this share. "
                                                        "For proving that a check notices."));
}

Slowdown::Slowdown(sdk::Job& job) : share_(job.get<double>("slowdown")) {
  if (share_ > 0) job.note(fmt::format("slowed by {:g}% on purpose", share_ * 100));
}

std::int64_t Slowdown::padded(std::int64_t counted) const {
  return std::llround(static_cast<double>(counted) / (1 - share_));
}

std::int64_t Slowdown::fitted(std::int64_t steps) const {
  while (std::abs((static_cast<double>(steps) / static_cast<double>(padded(steps))) - (1 - share_)) > 0.003) ++steps;
  return steps;
}

void rest_before_burst(Seconds window) {
  constexpr Seconds least{0.06};
  std::this_thread::sleep_for(std::clamp(window * 4, least, least * 2));
}

void measure_burst(sdk::Job& job, const std::string& metric, std::int64_t batch, const sdk::Step& step) {
  sdk::Sampling sampling = job.sampling();
  sampling.statistic = sdk::Statistic::median;
  sampling.batch = batch;
  sampling.steps.reset();
  sampling.warmup_steps = 2 * batch;
  Seconds window = burst_window;
  job.measure(metric, sampling, [&](std::int64_t steps) {
    rest_before_burst(window);
    const auto start = Clock::now();
    const double rate = step(steps);
    window = since(start);
    return rate;
  });
}

void measure_sustained(sdk::Job& job, const std::string& metric, std::int64_t batch, const sdk::Step& step) {
  sdk::Sampling sampling = job.sampling();
  sampling.batch = batch;
  // The power limit takes up to a second to set in, and on an H100 the clock then swings by 5% about once a second,
  // so all of the time is used however steady the first samples look.
  sampling.min_warmup_share = std::clamp(Seconds(1) / sampling.max_time, 0.25, 0.5);
  sampling.min_sampling_share = 1 - sampling.min_warmup_share;
  if (sampling.warmup_steps) {
    // SuperBench's five steps would leave the burst in the figure, so the GPU is brought to its limit before them.
    job.start_together();
    for (const auto end = after(sampling.max_time * sampling.min_warmup_share); Clock::now() < end; job.checkpoint())
      step(batch);
  }
  job.measure(metric, sampling, step);
}

ParameterSpec sustained_warmup_parameter() {
  auto parameter = sdk::parameter::warmup_steps("num_warmup");
  parameter.help = "Steps before the sustained rate is sampled, once the power limit has set in.";
  return parameter;
}

ParameterSpec sustained_steps_parameter() {
  auto parameter = sdk::parameter::measured_steps("num_steps");
  parameter.help = "Steps in the sustained rate; unset, as many as fit in `max_time`.";
  return parameter;
}

ParameterSpec rates_parameter() {
  return sdk::parameter::texts("rates", {"burst", "sustained"}, {"burst", "sustained"}, "Which to measure.");
}

bool wants_rate(const sdk::Job& job, const std::string& rate) {
  const auto rates = job.texts("rates");
  return std::ranges::find(rates, rate) != rates.end();
}

}  // namespace gpuvet::gpu
