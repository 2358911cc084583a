#include <fmt/format.h>

#include <algorithm>

#include "machine/numa.hpp"
#include "workers/cuda/copy_engine.hpp"

namespace gpuvet::benchmarks {
namespace {

using gpu::Device;
using gpu::Route;

class CopyTests {
 public:
  explicit CopyTests(sdk::Job& job)
      : job_(job), devices_(gpu::chosen_devices(job)), two_way_(job.flag("bidirectional")) {}

  void run(const std::string& type) {
    if (type == "all_to_all") measure_fan("gpu_all_to_gpu_all", nullptr, nullptr);
    for (const auto& device : devices_) {
      if (type == "one_to_all") measure_fan(fmt::format("gpu{}_to_gpu_all", device.label), &device, nullptr);
      if (type == "all_to_one") measure_fan(fmt::format("gpu_all_to_gpu{}", device.label), nullptr, &device);
      for (const auto& engine : job_.texts("copy_type")) {
        if (type == "htod" || type == "dtoh") measure_host(device, type == "htod", engine);
        if (type == "dtod") measure_peers(device, engine);
      }
    }
  }

  bool tried_any() const { return tried_any_; }

 private:
  std::string between(const std::string& from, const std::string& to) const {
    return from + (two_way_ ? "_and_" : "_to_") + to;
  }
  static std::string name(const Device& device) { return fmt::format("gpu{}", device.label); }

  void measure_host(const Device& device, bool inbound, const std::string& engine) {
    const auto fixed = job_.find<int>("numa");
    for (const int node : fixed ? std::vector{*fixed} : machine::usable_numa_nodes()) {
      const std::string ends = inbound ? between("cpu", name(device)) : between(name(device), "cpu");
      const Route route =
          inbound ? Route{gpu::on_host(node), on(device), &device} : Route{on(device), gpu::on_host(node), &device};
      measure_pair(fmt::format("{}_by_{}_under_numa{}_bw", ends, engine, node), route, engine, nullptr);
    }
  }

  void measure_peers(const Device& from, const std::string& engine) {
    for (const auto& to : devices_) {
      const std::string ends = between(name(from), name(to));
      if (&from == &to) {
        measure_pair(fmt::format("{}_by_{}_bw", ends, engine), {on(from), on(to), &from}, engine, nullptr);
      } else {
        measure_pair(fmt::format("{}_write_by_{}_bw", ends, engine), {on(from), on(to), &from}, engine, &to);
        measure_pair(fmt::format("{}_read_by_{}_bw", ends, engine), {on(from), on(to), &to}, engine, &from);
      }
    }
  }

  /// The route, and for a two-way test its mirror image. `peer` is the GPU that is not the route's worker.
  void measure_pair(const std::string& metric, const Route& route, const std::string& engine, const Device* peer) {
    std::vector routes{route};
    if (two_way_) routes.push_back({route.to, route.from, peer != nullptr ? peer : route.worker});
    const double counted = route.from.device == route.to.device ? 2 : 1;
    measure(metric, routes, peer, [&] {
      gpu::CopyGroup group(job_, routes, engine == "sm" ? gpu::Engine::sm : gpu::Engine::dma, size());
      report(metric, group, [&](const gpu::CopyGroup::Rates& rates) {
        return counted * static_cast<double>(routes.size()) * std::ranges::min(rates.each);
      });
    });
  }

  /// Every GPU, or only `source`, writes a share of `size` to every other, or only to `sink`.
  void measure_fan(const std::string& ends, const Device* source, const Device* sink) {
    std::vector<Route> routes;
    for (const auto& from : devices_) {
      for (const auto& to : devices_) {
        const bool chosen = (source == nullptr || source == &from) && (sink == nullptr || sink == &to);
        if (chosen && &from != &to) routes.push_back({on(from), on(to), &from});
      }
    }
    if (routes.empty()) return;
    const std::string metric = ends + "_write_by_sm_bw";
    const auto others = static_cast<double>(devices_.size() - 1);
    measure(metric, routes, nullptr, [&] {
      if (sink != nullptr) gpu::turn_to(job_, *sink);
      gpu::CopyGroup group(job_, routes, gpu::Engine::sm, std::max<std::size_t>(size() / devices_.size(), 1),
                           fan_shape());
      report(metric, group, [&](const gpu::CopyGroup::Rates& rates) {
        return rates.total / static_cast<double>(routes.size()) * others;
      });
    });
  }

  std::optional<gpu::CopyShape> fan_shape() const {
    const auto blocks = job_.get<unsigned>("all_to_all_num_thread_blocks_per_rank");
    const auto threads = job_.get<unsigned>("all_to_all_thread_block_size");
    if (blocks == 0 && threads == 0) return std::nullopt;
    return gpu::CopyShape{.blocks = blocks > 0 ? blocks : 8, .threads = threads > 0 ? threads : 512};
  }

  void measure(const std::string& metric, const std::vector<Route>& routes, const Device* peer,
               const std::function<void()>& test) {
    job_.attempt(metric, [&] {
      gpu::turn_to(job_, *routes.front().worker, peer);
      if (gpu::connect(routes)) {
        tried_any_ = true;
        test();
      } else {
        job_.note(metric + " is left out: these GPUs have no peer access");
      }
    });
  }

  void report(const std::string& metric, gpu::CopyGroup& group,
              const std::function<double(const gpu::CopyGroup::Rates&)>& value_of) {
    sdk::Sampling sampling = job_.sampling("num_warm_up", "num_loops");
    sampling.batch = group.copies_in_sample();
    job_.measure(metric, sampling, [&](std::int64_t copies) { return value_of(group.run(copies)); });
    group.verify();
  }

  std::size_t size() const { return job_.get<std::size_t>("size"); }

  sdk::Job& job_;
  std::vector<Device> devices_;
  bool two_way_;
  bool tried_any_ = false;
};

void run(sdk::Job& job) {
  CopyTests tests(job);
  for (const auto& type : job.texts("mem_type")) tests.run(type);
  if (tests.tried_any()) return;
  job.unwatch();
  throw sdk::JobError(return_code::unsupported_architecture, "the paths asked for need two GPUs with peer access");
}

}  // namespace

sdk::Benchmark gpu_copy_bw() {
  namespace parameter = sdk::parameter;
  const std::vector<std::string> types{"htod", "dtoh", "dtod", "one_to_all", "all_to_one", "all_to_all"};
  return {
      {.name = "gpu-copy-bw",
       .summary = "Copy bandwidth between every GPU, NUMA node and peer, by kernel and by copy engine",
       .needs_gpu = true,
       .parameters =
           {parameter::texts("mem_type", types, types, "The paths. The last three need two GPUs and use kernels."),
            parameter::texts("copy_type", {"sm", "dma"}, {"sm", "dma"}, "By kernel, by copy engine, or both."),
            parameter::integer("size", 256 * mib, 1, "Bytes in a copy."), parameter::warmup_steps("num_warm_up"),
            parameter::measured_steps("num_loops"),
            parameter::at_most(65535, parameter::integer("all_to_all_num_thread_blocks_per_rank", 0, 0,
                                                         "Blocks for each peer; 0 is automatic.")),
            parameter::at_most(1024, parameter::integer("all_to_all_thread_block_size", 0, 0,
                                                        "Threads in such a block; 0 is automatic.")),
            parameter::flag("bidirectional", "Copy both ways at once and sum them; `_to_` becomes `_and_`."),
            parameter::flag("check_data", "Accepted for SuperBench's sake: data is always checked."),
            gpu::devices_parameter(), parameter::max_time(0.5), parameter::tolerance(0.2), gpu::slowdown_parameter()},
       .metrics = {{"cpu_<to|and>_gpu<i>_by_<sm|dma>_under_numa<n>_bw", "GB/s", Better::higher, "Host to GPU"},
                   {"gpu<i>_<to|and>_cpu_by_<sm|dma>_under_numa<n>_bw", "GB/s", Better::higher, "GPU to host"},
                   {"gpu_all_to_gpu_all_write_by_sm_bw", "GB/s", Better::higher,
                    "What one GPU sends while all send to all, until the slowest is done"},
                   {"gpu_all_to_gpu<i>_write_by_sm_bw", "GB/s", Better::higher, "Into one GPU from all others"},
                   {"gpu<i>_to_gpu_all_write_by_sm_bw", "GB/s", Better::higher, "From one GPU to all others"},
                   {"gpu<i>_<to|and>_gpu<j>_<write|read>_by_<sm|dma>_bw", "GB/s", Better::higher,
                    "Between peers; the source does the work in `write`, the destination in `read`"},
                   {"gpu<i>_<to|and>_gpu<i>_by_<sm|dma>_bw", "GB/s", Better::higher,
                    "Within a GPU, counting bytes read and bytes written"}}},
      run};
}

}  // namespace gpuvet::benchmarks
