#include "workers/torch/engine/step_times.hpp"

#include <utility>

#include "workers/sdk/percentiles.hpp"

namespace gpuvet::ml {

StepTimes time_steps(const Site& site, const std::string& label, sdk::Sampling sampling, const TimedStep& step,
                     Timed timed) {
  site.job().start_together();
  StepTimes times;
  bool is_measured = false;
  Clock::time_point agreed_now{};
  Clock::time_point last = Clock::now();
  sampling.statistic = sdk::Statistic::mean;
  sampling.agreed_clock = [&] { return agreed_now; };
  sampling.warmed_up = [&] { is_measured = true; };
  const auto one_step = [&] {
    step.before();
    site.synchronize();
    const auto start = Clock::now();
    step.run();
    site.synchronize();
    const auto end = Clock::now();
    const double own_ms = Seconds(end - start).count() * 1e3;
    const auto slowest = site.agree({own_ms, Seconds(end - std::exchange(last, end)).count()}, Reduction::max);
    agreed_now += std::chrono::duration_cast<Clock::duration>(Seconds(slowest[1]));
    step.after(is_measured ? std::optional(std::ssize(times.each_ms)) : std::nullopt);
    if (is_measured) times.each_ms.push_back(timed == Timed::own_rank ? own_ms : slowest[0]);
    return slowest[0];
  };
  std::vector<int64_t> steps_of_samples;
  times.mean = site.job().sample(label, sampling, [&](int64_t steps) {
    double sum = 0;
    for (int64_t i = 0; i < steps; ++i) sum += one_step();
    if (is_measured) steps_of_samples.push_back(steps);
    return sum / static_cast<double>(steps);
  });
  if (timed == Timed::slowest_rank || site.ranks().size() == 1) return times;

  std::vector<double> own_samples;
  for (std::span<const double> rest = times.each_ms; const int64_t steps : steps_of_samples) {
    own_samples.push_back(mean(rest.first(static_cast<std::size_t>(steps))));
    rest = rest.subspan(static_cast<std::size_t>(steps));
  }
  sdk::Measurement own = sdk::summarize(std::move(own_samples), sdk::Statistic::mean);
  own.telemetry = std::move(times.mean.telemetry);
  times.mean = std::move(own);
  return times;
}

void report_percentiles(sdk::Job& job, const std::string& metric, std::vector<double> values,
                        const std::string& reduce) {
  sdk::report_percentiles(job, metric, std::move(values), reduce);
}

}  // namespace gpuvet::ml
