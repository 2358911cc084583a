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
  std::this_thread::sleep_for(std::clamp(window * 4, burst_rest, burst_rest * 2));
}

sdk::Sampling burst_sampling(const sdk::Job& job, std::int64_t batch) {
  sdk::Sampling sampling = job.sampling();
  sampling.statistic = sdk::Statistic::median;
  sampling.batch = batch;
  // A fixed count of steps belongs to the sustained rate: a burst is as long as its method says.
  sampling.steps.reset();
  sampling.warmup_steps = 2 * batch;
  return sampling;
}

sdk::Sampling sustained_sampling(const sdk::Job& job, std::int64_t batch) {
  sdk::Sampling sampling = job.sampling();
  sampling.batch = batch;
  // The power limit takes up to a second to set in, and on an H100 the clock then swings by 5% about once a second.
  sampling.min_warmup_share = std::clamp(Seconds(1) / sampling.max_time, 0.25, 0.5);
  sampling.min_sampling_share = 1 - sampling.min_warmup_share;
  return sampling;
}

ParameterSpec rates_parameter() {
  return sdk::parameter::texts("rates", {"burst", "sustained"}, {"burst", "sustained"}, "Which to measure.");
}

bool wants_rate(const sdk::Job& job, const std::string& rate) {
  const auto rates = job.texts("rates");
  return std::ranges::find(rates, rate) != rates.end();
}

}  // namespace gpuvet::gpu
