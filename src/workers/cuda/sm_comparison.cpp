#include "workers/cuda/sm_comparison.hpp"

#include "workers/gpu/kernels/exact.hpp"

namespace gpuvet::gpu {
namespace {

constexpr unsigned stages = 256;
constexpr std::size_t line_bytes = std::size_t{stages} * stage_bytes;

unsigned most_shared_bytes(const Device& device) {
  int bytes = 0;
  check(cudaDeviceGetAttribute(&bytes, cudaDevAttrMaxSharedMemoryPerBlockOptin, device.ordinal),
        "read the size of shared memory");
  return static_cast<unsigned>(bytes);
}

}  // namespace

SmComparison::SmComparison(const Device& device, cudaStream_t stream)
    : stream_(stream),
      blocks_(static_cast<unsigned>(device.sm_count)),
      shared_bytes_(most_shared_bytes(device)),
      a_(Buffer::on_device(tile_side * line_bytes)),
      b_(Buffer::on_device(tile_side * line_bytes)),
      reports_(Buffer::on_device(blocks_ * sizeof(SmReport))) {
  for (const SmReport& report : launch({}, 0, {})) sms_.push_back(report.sm);
}

ExactRound SmComparison::run(const ExactTest& test, std::uint64_t seed, bool plants) {
  SmPlant plant;
  if (plants) {
    const std::uint64_t own_seed = seed + test.kind.value_or(tile_kinds.size() + static_cast<unsigned>(test.sm_unit));
    const auto [index, bit] =
        place_to_plant(own_seed, std::uint64_t{least_sm_threads} * least_thread_results, test.result_bits());
    plant = {.sm = sms_.at(own_seed % sms_.size()),
             .thread = static_cast<unsigned>(index % least_sm_threads),
             .result = static_cast<unsigned>(index / least_sm_threads),
             .bit = bit};
  }
  return compare_sms(test, launch(test, seed, plant), plant);
}

std::vector<SmReport> SmComparison::launch(const ExactTest& test, std::uint64_t seed, const SmPlant& plant) const {
  fill_bytes(reports_, 0, stream_);
  const SmLaunch each{
      .blocks = blocks_, .shared_bytes = shared_bytes_, .reports = reports_.data<SmReport>(), .plant = plant};
  if (test.kind) {
    const NumberFormat format = tile_kinds.at(*test.kind).input();
    launch_fill_full_range(a_.data(), format, tile_side, line_bytes / format.bytes, random_word(seed, 0), stream_);
    launch_fill_full_range(b_.data(), format, tile_side, line_bytes / format.bytes, random_word(seed, 1), stream_);
    check(launch_tile_on_each_sm(*test.kind, {a_.data(), b_.data(), stages}, each, stream_), "launch " + test.name);
  } else {
    check(launch_unit_on_each_sm(test.sm_unit, random_word(seed, 2), each, stream_), "launch a kernel on each SM");
  }
  return download<SmReport>(reports_, stream_);
}

}  // namespace gpuvet::gpu
