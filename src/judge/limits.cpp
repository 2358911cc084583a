#include "judge/limits.hpp"

#include <algorithm>
#include <array>

namespace gpuvet::judge {
namespace {

std::optional<double> pin_rate_gbps(const machine::Gpu& gpu) {
  if (!gpu.max_memory_clock_mhz || !gpu.memory_bus_bits) return std::nullopt;
  return 2 * *gpu.max_memory_clock_mhz * mega * *gpu.memory_bus_bits / 8 / giga;
}

std::optional<double> compute_limit(const Gauge& gauge, const Figure& figure, const machine::Gpu& gpu,
                                    const Expectation& expectation) {
  const auto per_clock = expectation.per_clock.find(gauge.arithmetic);
  if (per_clock == expectation.per_clock.end() || !gpu.sm_count || !gpu.max_sm_clock_mhz) return std::nullopt;
  return per_clock->second * *gpu.sm_count * *gpu.max_sm_clock_mhz * mega / (figure.unit == "TFLOPS" ? tera : giga);
}

}  // namespace

std::optional<double> link_rate_gbps(const machine::PcieLink& link) {
  // Generations 1 and 2 use 8b/10b, 3 to 5 use 128b/130b, and 6 has 242 useful bytes in a flit of 256.
  constexpr std::array lane_gbps{0.25, 0.5, 128.0 / 130, 2 * 128.0 / 130, 4 * 128.0 / 130, 8 * 242.0 / 256};
  if (!link.generation || !link.width || *link.generation < 1 || *link.generation > std::ssize(lane_gbps)) {
    return std::nullopt;
  }
  return lane_gbps.at(static_cast<std::size_t>(*link.generation - 1)) * *link.width;
}

machine::PcieLink expected_link(const machine::Gpu& gpu, const Expectation& expectation) {
  // An older host is no fault, and nor is a small card in a narrow slot. The models that we have measured are only
  // ever built in at their full width.
  machine::PcieLink link{.generation = gpu.slot_link.generation ? gpu.slot_link.generation : gpu.card_link.generation,
                         .width = gpu.slot_link.width ? gpu.slot_link.width : gpu.card_link.width};
  if (expectation.measured) link.width = std::max(link.width, gpu.card_link.width);
  if (link.generation && gpu.upstream_link.generation) {
    link.generation = std::min(*link.generation, *gpu.upstream_link.generation);
  }
  return link;
}

bool bypasses_pcie(const machine::Gpu& gpu, const Figure& figure) {
  const auto fastest = std::max(link_rate_gbps(gpu.card_link), link_rate_gbps(gpu.slot_link));
  return fastest && figure.value > *fastest * 1.5;
}

std::optional<double> limit_of(const Gauge& gauge, const Figure& figure, const machine::Gpu& gpu,
                               const Expectation& expectation) {
  std::optional<double> limit;
  if (gauge.part == Part::compute) limit = compute_limit(gauge, figure, gpu, expectation);
  if (gauge.part == Part::sm) limit = 100;
  if (gauge.part == Part::memory) limit = pin_rate_gbps(gpu);
  if (gauge.part == Part::host_link && !bypasses_pcie(gpu, figure)) {
    limit = link_rate_gbps(expected_link(gpu, expectation));
  }
  return limit > 0 ? limit : std::nullopt;
}

}  // namespace gpuvet::judge
