#include <fmt/format.h>

#include <algorithm>
#include <deque>

#include "workers/blas/burn_account.hpp"

namespace gpuvet::benchmarks {
namespace {

using Stage = gpu::BurnState::Stage;

/// No round number, so that readings fall on all parts of a pulse.
constexpr std::chrono::milliseconds reading_period{73};
/// The slowest product, FP64 on a T4, takes a few seconds, and loading the library from a slow disk a minute.
constexpr Seconds longest_silence{120};
constexpr double longest_pulse_s = 60;

struct Burning {
  gpu::BurnAccount account;
  gpu::Burner burner;
  bool is_over = false;

  Burning(sdk::Job& job, const gpu::Device& device, const gpu::BurnPlan& plan,
          const std::shared_future<Clock::time_point>& start)
      : account(job, device, plan), burner(device, plan, start) {}

  /// Gives up on a GPU that has failed or fallen silent.
  void follow(const gpu::BurnState& state) {
    if (state.problem) account.give_up(*state.problem);
    if (state.stage != Stage::done && since(state.last_sign_of_life) > longest_silence) {
      account.give_up({.return_code = return_code::timeout,
                       .message = fmt::format("the GPU did no work for {:g} s", longest_silence.count())});
    }
    is_over = state.stage == Stage::done || account.has_given_up();
  }
};

void wait_for_set_up(sdk::Job& job, std::deque<Burning>& gpus) {
  for (Burning& gpu : gpus) {
    for (auto state = gpu.burner.state(); state.stage != Stage::burning && !gpu.is_over; state = gpu.burner.state()) {
      gpu.follow(state);
      job.checkpoint();
      std::this_thread::sleep_for(reading_period / 10);
    }
  }
}

void follow_to_end(sdk::Job& job, std::deque<Burning>& gpus, Clock::time_point start) {
  while (!std::ranges::all_of(gpus, &Burning::is_over)) {
    job.checkpoint();
    std::this_thread::sleep_for(reading_period);
    for (Burning& gpu : gpus) {
      if (gpu.is_over) continue;
      // The state comes first, so that no news can follow the end.
      const gpu::BurnState state = gpu.burner.state();
      gpu.account.add(since(start), gpu.burner.take_news());
      gpu.follow(state);
    }
  }
}

void report(sdk::Job& job, std::deque<Burning>& gpus, Seconds time, bool ran_to_end) {
  for (Burning& gpu : gpus) gpu.burner.stop();
  for (Burning& gpu : gpus) gpu.account.report(ran_to_end);
  job.unwatch();
  job.report("time", time.count());
  const bool gave_up = std::ranges::any_of(gpus, [](const Burning& gpu) { return gpu.account.has_given_up(); });
  job.report("abort", gave_up || !ran_to_end ? 1 : 0);
}

void run(sdk::Job& job) {
  const auto devices = gpu::chosen_devices(job);
  const gpu::BurnPlan plan{.format = gpu::burn_format(job.flag("doubles"), job.flag("tensor_core")),
                           .trial = gpu::trial_of(job),
                           .pulse = Seconds(job.find<double>("pulse").value_or(0))};
  std::deque<Burning> gpus;
  // Declared last, so that a cancelled set-up breaks it before the threads are waited for.
  std::promise<Clock::time_point> go;
  const auto started = go.get_future().share();
  for (const auto& device : devices) gpus.emplace_back(job, device, plan, started);
  wait_for_set_up(job, gpus);
  job.start_together();
  job.progress(fmt::format("burning in {} for {:g} s", plan.format.name, plan.trial.time.count()));
  const auto start = Clock::now();
  go.set_value(start);
  try {
    follow_to_end(job, gpus, start);
  } catch (const sdk::Cancelled&) {
    report(job, gpus, since(start), false);
    throw;
  }
  const bool all_gave_up = std::ranges::all_of(gpus, [](const Burning& gpu) { return gpu.account.has_given_up(); });
  report(job, gpus, all_gave_up ? since(start) : plan.trial.time, true);
}

}  // namespace

sdk::Benchmark gpu_burn() {
  namespace parameter = sdk::parameter;
  const auto pulse = parameter::number("pulse", std::nullopt, 0.02,
                                       "A period in seconds, for half of which all GPUs rest; unset, none.");
  return {{.name = "gpu-burn",
           .summary = "Sustained load on all GPUs at once, with every result checked",
           .needs_gpu = true,
           .parameters = gpu::with_trial_parameters(
               10, {parameter::flag("doubles", "FP64 in place of FP32, on the tensor cores if they have it."),
                    parameter::flag("tensor_core", "Without `doubles`: FP16 on the tensor cores, with FP32 sums."),
                    parameter::at_most(longest_pulse_s, pulse), gpu::devices_parameter()}),
           .metrics = {{"time", "s", Better::neither, "The time asked for, or less if the burn ended early"},
                       {"abort", "flag", Better::lower, "1 if some GPU did not get to the end"},
                       {"gpu_<i>_pass", "flag", Better::higher, "1 if the GPU got to the end with no wrong value"},
                       {"gpu_<i>_wrong_values", "count", Better::lower, "Elements that were wrong, infinite or NaN"},
                       {"gpu_<i>_products", "count", Better::neither, "Products made and checked"},
                       {"gpu_<i>_<precision>_pulse_flops", "GFLOPS", Better::higher,
                        "With `pulse`: the rate while at work"},
                       {"gpu_<i>_<precision>_flops", "GFLOPS", Better::higher,
                        "On random data, checking included. Its samples are the throughput over time"},
                       {"gpu_<i>_end_ratio", "%", Better::higher, "The last quarter's throughput over the first's"},
                       {"gpu_<i>_max_temperature", "C", Better::lower, "The highest reading"},
                       {"gpu_<i>_throttled", "%", Better::lower, "Of the time, slowed by heat or the power brake"},
                       {"gpu_<i>_power", "W", Better::neither, "The mean after the first second"},
                       {"gpu_<i>_power_ratio", "%", Better::neither, "The same, of the power limit"},
                       {"gpu_<i>_planted", "count", Better::neither, "With `plant`: the bits flipped"},
                       {"gpu_<i>_found", "count", Better::neither, "With `plant`: those found, at the right place"}}},
          run};
}

}  // namespace gpuvet::benchmarks
