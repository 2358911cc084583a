#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "workers/cuda/tensor_answer.hpp"
#include "workers/gpu/device.hpp"
#include "workers/gpu/pacing.hpp"
#include "workers/gpu/stream.hpp"

namespace gpuvet::benchmarks {
namespace {

using gpu::TensorInstruction;

/// Bounds the rounding in the kernel's totals.
constexpr std::int64_t max_chunks_in_launch = 8192;

TensorInstruction choose_instruction(const std::string& name, int compute_capability) {
  const bool has_wgmma = compute_capability == 90;
  const bool has_mma16 = compute_capability >= 80;
  if (has_wgmma && (name == "auto" || name == "wgmma")) return TensorInstruction::wgmma;
  if (has_mma16 && (name == "auto" || name == "mma16")) return TensorInstruction::mma16;
  if (name == "auto" || name == "mma8") return TensorInstruction::mma8;
  throw sdk::JobError(return_code::unsupported_architecture, fmt::format("this GPU has no {} instruction", name));
}

/// The kernel with its data. A step is one chunk on every SM.
class TensorLoad {
 public:
  TensorLoad(sdk::Job& job, const gpu::Device& device, gpu::TensorData data)
      : instruction_(choose_instruction(job.text("instruction"), device.compute_capability)),
        blocks_(static_cast<unsigned>(device.sm_count)),
        slowdown_(job),
        problem_(gpu::make_tensor_problem(gpu::tensor_shape(instruction_), job.seed(), data)),
        a_(gpu::upload<std::uint16_t>(problem_.a, stream())),
        b_(gpu::upload<std::uint16_t>(problem_.b, stream())),
        sums_(gpu::Buffer::on_device(blocks_ * problem_.product.size() * sizeof(float))),
        timings_(gpu::Buffer::on_device(blocks_ * sizeof(gpu::SmTiming))) {
    gpu::check(cudaDeviceGetAttribute(&shared_bytes_, cudaDevAttrMaxSharedMemoryPerBlockOptin, device.ordinal),
               "read the size of shared memory");
  }

  Seconds run(std::int64_t chunks) {
    gpu::fill_bytes(sums_, 0xFF, stream());
    return timer_.time([&] {
      const std::int64_t all = slowdown_.padded(chunks);
      const std::int64_t launches = (all + max_chunks_in_launch - 1) / max_chunks_in_launch;
      for (std::int64_t i = 0; i < launches; ++i) launch((all + i) / launches);
    });
  }

  std::int64_t chunks_in(Seconds window) {
    constexpr std::int64_t trial_chunks = 256;
    // The first launch loads the kernel.
    run(trial_chunks);
    return gpu::steps_in(window, run(trial_chunks) / trial_chunks);
  }

  double flops_in_chunk() const {
    const auto shape = gpu::tensor_shape(instruction_);
    return 2.0 * shape.rows * shape.columns * shape.depth * gpu::products_in_chunk;
  }
  double teraflops(std::int64_t chunks) {
    return flops_in_chunk() * blocks_ * static_cast<double>(chunks) / run(chunks).count() / tera;
  }

  /// Of the last launch.
  std::vector<gpu::SmTiming> timings() const { return gpu::download<gpu::SmTiming>(timings_, stream()); }
  std::int64_t last_chunks() const { return last_chunks_; }

  void verify(sdk::Job& job) const {
    const auto wrong = gpu::count_wrong_sums(problem_, gpu::download<float>(sums_, stream()), last_chunks_);
    const auto blocks = timings();
    std::uint64_t total = 0;
    std::string sms;
    for (std::size_t block = 0; block < wrong.size(); ++block) {
      total += wrong[block];
      if (wrong[block] > 0) sms += fmt::format(" {}", blocks[block].sm);
    }
    if (total > 0) job.mismatch("the tensor cores' sums are wrong on SM" + sms, total);
  }

 private:
  cudaStream_t stream() const { return timer_.stream().get(); }

  void launch(std::int64_t chunks) {
    last_chunks_ = chunks;
    const gpu::TensorWork work{.a = a_.data<std::uint16_t>(),
                               .b = b_.data<std::uint16_t>(),
                               .sums = sums_.data<float>(),
                               .timings = timings_.data<gpu::SmTiming>(),
                               .chunks = static_cast<unsigned>(chunks)};
    gpu::check(gpu::launch_tensor(instruction_, work, blocks_, static_cast<std::size_t>(shared_bytes_), stream()),
               "launch the tensor kernel");
  }

  TensorInstruction instruction_;
  unsigned blocks_;
  gpu::Slowdown slowdown_;
  gpu::Timer timer_;
  gpu::TensorProblem problem_;
  gpu::Buffer a_;
  gpu::Buffer b_;
  gpu::Buffer sums_;
  gpu::Buffer timings_;
  int shared_bytes_ = 0;
  std::int64_t last_chunks_ = 0;
};

/// What each SM timed for itself, over all bursts.
struct SmSamples {
  std::map<std::uint32_t, std::vector<double>> gigaflops;
  std::vector<double> clocks_mhz;

  void add(const TensorLoad& load) {
    std::vector<double> clocks;
    for (const auto& timing : load.timings()) {
      const auto nanoseconds = static_cast<double>(timing.nanoseconds);
      gigaflops[timing.sm].push_back(load.flops_in_chunk() * static_cast<double>(load.last_chunks()) / nanoseconds);
      clocks.push_back(static_cast<double>(timing.cycles) / nanoseconds * 1e3);
    }
    clocks_mhz.push_back(median(clocks));
  }

  void report(sdk::Job& job) const {
    job.report("burst_clock", sdk::summarize(clocks_mhz, sdk::Statistic::median));
    std::vector<double> rates;
    for (const auto& [sm, samples] : gigaflops) {
      auto rate = sdk::summarize(samples, sdk::Statistic::median);
      rate.samples.clear();
      job.report(fmt::format("sm{}_flops", sm), rate);
      rates.push_back(rate.value);
    }
    job.report("slowest_sm_ratio", 100 * std::ranges::min(rates) / median(rates));
  }
};

void run(sdk::Job& job) {
  const gpu::Device device = gpu::chosen_device(job);
  if (gpu::wants_rate(job, "burst")) {
    TensorLoad load(job, device, gpu::TensorData::small_integers);
    SmSamples sms;
    gpu::measure_burst(job, "burst_flops", load.chunks_in(gpu::burst_window), [&](std::int64_t chunks) {
      const double rate = load.teraflops(chunks);
      sms.add(load);
      return rate;
    });
    sms.report(job);
    load.verify(job);
  }
  if (gpu::wants_rate(job, "sustained")) {
    TensorLoad load(job, device, gpu::TensorData::full_range);
    gpu::measure_sustained(job, "sustained_flops", load.chunks_in(gpu::sustained_window),
                           [&](std::int64_t chunks) { return load.teraflops(chunks); });
    load.verify(job);
  }
}

}  // namespace

sdk::Benchmark tensor_flops() {
  namespace parameter = sdk::parameter;
  return {
      {.name = "tensor-flops",
       .summary = "FP16 tensor-core rate of the GPU and of each SM, with a kernel that needs only the driver",
       .needs_gpu = true,
       .launch = Launch::each_gpu,
       .parameters = {gpu::rates_parameter(),
                      parameter::text("instruction", "auto", {"auto", "wgmma", "mma16", "mma8"},
                                      "The matrix instruction; auto is wgmma on Hopper, mma8 on Turing, else mma16."),
                      gpu::device_parameter(), gpu::sustained_warmup_parameter(), gpu::sustained_steps_parameter(),
                      parameter::max_time(5), parameter::tolerance(0.2), gpu::slowdown_parameter()},
       .metrics = {{"burst_flops", "TFLOPS", Better::higher,
                    "Median over bursts of 5 ms, each after a rest, on random integers from -3 to 3"},
                   {"sustained_flops", "TFLOPS", Better::higher,
                    "Under unbroken load on random data in [-1, 1), once the power limit has set in"},
                   {"burst_clock", "MHz", Better::higher, "The clock that the SMs really had during the bursts"},
                   {"sm<id>_flops", "GFLOPS", Better::higher, "One SM's burst rate, by its own timer"},
                   {"slowest_sm_ratio", "%", Better::higher, "The slowest SM's rate over the median SM's"}}},
      run};
}

}  // namespace gpuvet::benchmarks
