#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "base/names.hpp"
#include "workers/cuda/kernels/stream.hpp"
#include "workers/gpu/device.hpp"
#include "workers/gpu/pacing.hpp"
#include "workers/gpu/stream.hpp"

namespace gpuvet::benchmarks {
namespace {

using gpu::StreamKernel;

constexpr std::array<std::string_view, 5> kernel_names{"COPY", "SCALE", "ADD", "TRIAD", "READ"};
constexpr std::array<double, 5> arrays_moved{2, 2, 3, 3, 1};
constexpr std::int64_t default_size = 4 * gib;
constexpr std::size_t access_bytes = 16;
constexpr Seconds sample_window{0.01};

std::size_t array_bytes(sdk::Job& job) {
  if (const auto size = job.find<std::size_t>("size")) return *size;
  std::size_t size = default_size;
  // Three arrays, and room for everything else.
  while (size > 16 * mib && size * 7 / 2 > gpu::free_memory_bytes()) size /= 2;
  return size;
}

class StreamTest {
 public:
  StreamTest(sdk::Job& job, const gpu::Device& device)
      : job_(job),
        device_(device),
        slowdown_(job),
        size_(array_bytes(job)),
        a_(gpu::Buffer::on_device(size_)),
        b_(gpu::Buffer::on_device(size_)),
        c_(gpu::Buffer::on_device(size_)),
        read_sums_(gpu::Buffer::on_device(gpu::read_sum_count * sizeof(unsigned long long))),
        arrays_{.a = a_.data<double>(),
                .b = b_.data<double>(),
                .c = c_.data<double>(),
                .count = size_ / access_bytes * 2,
                .seed = job.seed(),
                .read_sums = read_sums_.data<unsigned long long>()} {
    gpu::launch_stream_fill(arrays_, stream());
  }

  void measure(StreamKernel kernel, unsigned block_threads) {
    // Loads the kernel, and shows how long a launch takes.
    time(kernel, block_threads, 1);
    sdk::Sampling sampling = job_.sampling("num_warm_up", "num_loops");
    sampling.batch =
        slowdown_.fitted(std::min<std::int64_t>(gpu::steps_in(sample_window, time(kernel, block_threads, 1)), 256));
    gpu::fill_bytes(c_, 0xFF, stream());
    gpu::fill_bytes(read_sums_, 0, stream());

    const std::string stem = fmt::format("STREAM_{}_double_gpu_{}_buffer_{}_block_{}", name_of(kernel, kernel_names),
                                         device_.label, size_, block_threads);
    const double bytes = arrays_moved.at(static_cast<std::size_t>(kernel)) * static_cast<double>(arrays_.count) * 8;
    unsigned long long done = 0;
    const auto rate = job_.measure(stem + "_bw", sampling, [&](std::int64_t passes) {
      const std::int64_t padded = slowdown_.padded(passes);
      done += static_cast<unsigned long long>(padded);
      return bytes * static_cast<double>(passes) / time(kernel, block_threads, padded).count() / giga;
    });
    // SuperBench's -1 for an unknown peak would pass for a figure.
    if (device_.pin_rate_gbps) job_.report(stem + "_ratio", sdk::scaled(rate, 100 / *device_.pin_rate_gbps));
    if (kernel == StreamKernel::read) {
      // The sum wraps, so an even number of passes would lose a wrong top bit.
      if (done % 2 == 0) time(kernel, block_threads, 1);
      verify_read(done | 1U);
    } else {
      verify_written(kernel);
    }
  }

 private:
  cudaStream_t stream() const { return timer_.stream().get(); }

  Seconds time(StreamKernel kernel, unsigned block_threads, std::int64_t passes) const {
    return timer_.time(
        [&] { gpu::launch_stream(kernel, arrays_, block_threads, static_cast<unsigned>(passes), stream()); });
  }

  void verify_written(StreamKernel kernel) const {
    const auto tally = gpu::result_of<gpu::Tally>(
        stream(), [&](gpu::Tally* found) { gpu::launch_stream_check(kernel, arrays_, found, stream()); });
    if (tally.wrong == 0) return;
    job_.mismatch(fmt::format("STREAM {} wrote wrong values, the first at element {}", name_of(kernel, kernel_names),
                              tally.first_wrong),
                  tally.wrong);
  }

  void verify_read(unsigned long long passes) const {
    const auto sums = gpu::download<unsigned long long>(read_sums_, stream());
    const auto expected = gpu::result_of<unsigned long long>(
        stream(), [&](unsigned long long* sum) { gpu::launch_expected_read_sum(arrays_, sum, stream()); });
    if (std::accumulate(sums.begin(), sums.end(), 0ULL) != expected * passes) {
      job_.mismatch("STREAM READ's checksum is not that of the data written", 1);
    }
  }

  sdk::Job& job_;
  const gpu::Device& device_;
  gpu::Slowdown slowdown_;
  gpu::Timer timer_;
  std::size_t size_;
  gpu::Buffer a_;
  gpu::Buffer b_;
  gpu::Buffer c_;
  gpu::Buffer read_sums_;
  gpu::StreamArrays arrays_;
};

void run(sdk::Job& job) {
  for (const auto& device : gpu::chosen_devices(job)) {
    job.attempt(fmt::format("GPU {}", device.label), [&] {
      gpu::turn_to(job, device);
      StreamTest test(job, device);
      for (const auto& name : job.texts("kernels")) {
        for (const auto threads : job.get<std::vector<unsigned>>("block_sizes")) {
          test.measure(value_named<StreamKernel>(name, kernel_names, "kernel"), threads);
        }
      }
    });
  }
}

}  // namespace

sdk::Benchmark gpu_stream() {
  namespace parameter = sdk::parameter;
  const std::vector<std::string> kernels(kernel_names.begin(), kernel_names.end());
  auto block_sizes = parameter::integers("block_sizes", {128, 256, 512, 1024}, 128, "Threads in a block.");
  block_sizes.choices = {"128", "256", "512", "1024"};
  return {{.name = "gpu-stream",
           .summary = "STREAM in double precision, and a read kernel, in each GPU's own memory",
           .needs_gpu = true,
           .parameters = {parameter::integer("size", std::nullopt, access_bytes,
                                             "Bytes in each of three arrays; unset, 4 GiB, halved until they fit."),
                          parameter::warmup_steps("num_warm_up"), parameter::measured_steps("num_loops"),
                          parameter::flag("check_data", "Accepted for SuperBench's sake: data is always checked."),
                          parameter::texts("kernels", kernels, kernels, "Which to run."), block_sizes,
                          gpu::devices_parameter(), parameter::max_time(1), parameter::tolerance(0.05),
                          gpu::slowdown_parameter()},
           .metrics = {{"STREAM_<kernel>_double_gpu_<i>_buffer_<size>_block_<threads>_bw", "GB/s", Better::higher,
                        "Bytes read and written: 2 arrays for COPY and SCALE, 3 for ADD and TRIAD, 1 for READ"},
                       {"STREAM_<kernel>_double_gpu_<i>_buffer_<size>_block_<threads>_ratio", "%", Better::higher,
                        "The same as a share of the memory's pin rate; left out if that is unknown"}}},
          run};
}

}  // namespace gpuvet::benchmarks
