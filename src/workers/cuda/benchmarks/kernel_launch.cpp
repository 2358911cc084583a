#include <fmt/format.h>

#include <thread>

#include "workers/cuda/kernels/latency.hpp"
#include "workers/gpu/device.hpp"
#include "workers/gpu/stream.hpp"

namespace gpuvet::benchmarks {
namespace {

/// An empty kernel leaves nothing to check, so this checks that launches made the same way each run exactly once.
void verify_launches(sdk::Job& job, const gpu::Stream& stream) {
  constexpr unsigned long long launches = 100;
  const auto counted = gpu::result_of<unsigned long long>(stream.get(), [&](unsigned long long* counter) {
    for (unsigned long long i = 0; i < launches; ++i) {
      gpu::launch_trivial(counter, stream.get());
      stream.wait();
    }
  });
  if (counted != launches) job.mismatch(fmt::format("{} launches counted to {}", launches, counted), 1);
}

void run(sdk::Job& job) {
  gpu::chosen_device(job);
  const gpu::Stream stream;
  const gpu::Marker before;
  const gpu::Marker after;
  verify_launches(job, stream);

  sdk::Sampling sampling = job.sampling();
  sampling.statistic = sdk::Statistic::mean;
  sampling.batch = 100;
  const auto measure = [&](const char* metric, const auto& time_launch) {
    job.measure(metric, sampling, [&](std::int64_t launches) {
      Seconds total{0};
      for (std::int64_t i = 0; i < launches; ++i) total += time_launch();
      gpu::check_launch();
      return total.count() * 1e3 / static_cast<double>(launches);
    });
  };

  measure("event_time", [&] {
    before.record(stream);
    gpu::launch_trivial(nullptr, stream.get());
    after.record(stream);
    return after.since(before);
  });
  std::this_thread::sleep_for(std::chrono::milliseconds(job.integer("interval")));
  measure("wall_time", [&] {
    const auto start = Clock::now();
    gpu::launch_trivial(nullptr, stream.get());
    stream.wait();
    return since(start);
  });
}

}  // namespace

sdk::Benchmark kernel_launch() {
  namespace parameter = sdk::parameter;
  return {{.name = "kernel-launch",
           .summary = "Latency of launching an empty kernel and waiting for it",
           .needs_gpu = true,
           .launch = Launch::each_gpu,
           .parameters = {parameter::warmup_steps("num_warmup"), parameter::measured_steps("num_steps"),
                          parameter::integer("interval", 2000, 0, "Milliseconds of pause between the two tests."),
                          gpu::device_parameter(), parameter::max_time(2), parameter::tolerance(0.5)},
           .metrics = {{"event_time", "ms", Better::lower, "Mean time between GPU events around a launch"},
                       {"wall_time", "ms", Better::lower, "Mean time on the host's clock for a launch and its wait"}}},
          run};
}

}  // namespace gpuvet::benchmarks
