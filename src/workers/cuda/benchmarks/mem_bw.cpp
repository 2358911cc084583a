#include <thread>

#include "workers/cuda/copy_engine.hpp"

namespace gpuvet::benchmarks {
namespace {

/// The default of NVIDIA's bandwidthTest, which SuperBench runs.
constexpr std::int64_t default_size = 32'000'000;

struct Test {
  std::string metric;
  gpu::Route route;
  /// A copy within the GPU counts each byte as read and as written.
  double counted = 1;
};

Test test_for(const sdk::Job& job, const gpu::Device& device, const std::string& type) {
  const gpu::Place host{.numa_node = job.find<int>("numa") ? std::nullopt : device.numa_node,
                        .pinned = job.text("memory") == "pinned"};
  if (type == "htod") return {"h2d_bw", {host, on(device), &device}};
  if (type == "dtoh") return {"d2h_bw", {on(device), host, &device}};
  return {"d2d_bw", {on(device), on(device), &device}, 2};
}

std::vector<std::size_t> sizes_for(const sdk::Job& job) {
  if (!job.flag("shmoo_mode")) return {job.get<std::size_t>("size")};
  std::vector<std::size_t> sizes;
  for (std::size_t size = kib; size <= 64 * mib; size *= 2) sizes.push_back(size);
  return sizes;
}

void measure(sdk::Job& job, const Test& test) {
  const auto sizes = sizes_for(job);
  sdk::Measurement best;
  for (const std::size_t size : sizes) {
    gpu::CopyGroup group(job, {test.route}, gpu::Engine::dma, size);
    sdk::Sampling sampling = job.sampling();
    sampling.statistic = sdk::Statistic::highest;
    sampling.batch = group.copies_in_sample();
    sampling.max_time /= static_cast<double>(sizes.size());
    auto rate = job.sample(test.metric, sampling,
                           [&](std::int64_t copies) { return test.counted * group.run(copies).each.front(); });
    group.verify();
    if (rate.value > best.value) best = std::move(rate);
  }
  job.report(test.metric, best);
}

void run(sdk::Job& job) {
  const gpu::Device device = gpu::chosen_device(job);
  // Setting up a copy uses the link, which another GPU may be measuring now.
  job.start_together();
  for (std::int64_t pause = 0; const auto& type : job.texts("mem_type")) {
    std::this_thread::sleep_for(std::chrono::seconds(std::exchange(pause, job.integer("sleep"))));
    job.attempt(type, [&] { measure(job, test_for(job, device, type)); });
  }
}

}  // namespace

sdk::Benchmark mem_bw() {
  namespace parameter = sdk::parameter;
  const std::vector<std::string> types{"htod", "dtoh", "dtod"};
  return {{.name = "mem-bw",
           .summary = "Best copy-engine bandwidth between one GPU and its nearest host memory, and within the GPU",
           .needs_gpu = true,
           .launch = Launch::each_gpu_in_turn,
           .parameters = {parameter::texts("mem_type", types, types, "The directions."),
                          parameter::text("memory", "pinned", {"pinned", "unpinned"}, "The kind of host memory."),
                          parameter::integer("sleep", 0, 0, "Seconds of pause between directions."),
                          parameter::flag("shmoo_mode", "Try the sizes from 1 KiB to 64 MiB, and report the best."),
                          parameter::integer("size", default_size, 1, "Bytes in a copy."), gpu::device_parameter(),
                          parameter::warmup_steps("num_warmup"), parameter::measured_steps("num_steps"),
                          parameter::max_time(1), parameter::tolerance(0.2), gpu::slowdown_parameter()},
           .metrics = {{"h2d_bw", "GB/s", Better::higher, "Host to GPU"},
                       {"d2h_bw", "GB/s", Better::higher, "GPU to host"},
                       {"d2d_bw", "GB/s", Better::higher, "Within the GPU, counting bytes read and bytes written"}}},
          run};
}

}  // namespace gpuvet::benchmarks
