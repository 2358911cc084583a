#include "workers/cuda/pointer_chase.hpp"

#include "workers/cuda/kernels/latency.hpp"
#include "workers/gpu/kernels/random.hpp"

namespace gpuvet::gpu {
namespace {

constexpr std::uint32_t link_count = 2 * mib / sizeof(std::uint32_t);
constexpr std::uint32_t links_in_line = 128 / sizeof(std::uint32_t);
constexpr std::uint32_t hops = 256;

}  // namespace

sdk::Measurement measure_load_latency(sdk::Job& job, const std::string& label, const sdk::Sampling& sampling,
                                      const Route& route) {
  std::vector<std::uint32_t> next(link_count);
  for (std::uint32_t i = 0; i < link_count; ++i) next[i] = (i + links_in_line) % link_count;
  const Buffer links = allocate(route.from, link_count * sizeof(std::uint32_t));
  make_current(*route.worker);
  const Stream stream;
  copy_and_wait(links.data(), next.data(), links.bytes(), stream.get());

  const auto sms = static_cast<unsigned>(route.worker->sm_count);
  const Buffer results = Buffer::on_device(sms * sizeof(Chase));
  const auto first = static_cast<std::uint32_t>(random_word(job.seed(), 0) % link_count);
  const auto start_of = [&](unsigned sm) { return (first + (sm * hops * links_in_line)) % link_count; };
  std::uint64_t wrong = 0;
  auto latency = job.sample(label, sampling, [&](std::int64_t passes) {
    double nanoseconds = 0;
    for (std::int64_t pass = 0; pass < passes; ++pass) {
      fill_bytes(results, 0xFF, stream.get());
      for (unsigned sm = 0; sm < sms; ++sm) {
        launch_chase(links.data<std::uint32_t>(), start_of(sm), hops, sm, sms, results.data<Chase>() + sm,
                     stream.get());
      }
      check_launch();
      for (unsigned sm = 0; const Chase& chase : download<Chase>(results, stream.get())) {
        nanoseconds += static_cast<double>(chase.nanoseconds);
        if (chase.index != start_of(++sm)) ++wrong;
      }
    }
    return nanoseconds / static_cast<double>(passes * sms * hops);
  });
  if (wrong > 0) job.mismatch("a chain of loads ended at the wrong place", wrong);
  return latency;
}

}  // namespace gpuvet::gpu
