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

bool outruns(double rate_gbps, const machine::PcieLink& link) {
  const auto most = link_rate_gbps(link);
  return most && rate_gbps > *most;
}

machine::PcieLink expected_link(const machine::Gpu& gpu, const Expectation& expectation, double rate_gbps) {
  // An older host is no fault, and nor is a small card in a narrow slot.
  machine::PcieLink link{.generation = gpu.slot_link.generation ? gpu.slot_link.generation : gpu.card_link.generation,
                         .width = gpu.slot_link.width ? gpu.slot_link.width : gpu.card_link.width};
  if (link.generation && gpu.upstream_link.generation && !outruns(rate_gbps, gpu.upstream_link)) {
    link.generation = std::min(*link.generation, *gpu.upstream_link.generation);
  }
  // The models that we have measured are only ever built in at x16, in hosts at most one generation older. NVML's
  // maximum is already capped by a bad slot, and a container may have no sysfs to tell the card's own.
  if (expectation.measured) {
    constexpr int full_width = 16;
    link.width = full_width;
    if (gpu.card_link.generation)
      link.generation = std::max(link.generation.value_or(0), *gpu.card_link.generation - 1);
  }
  return link;
}

bool bypasses_pcie(const machine::Gpu& gpu, const Expectation& expectation, double rate_gbps) {
  const auto fastest = std::max({link_rate_gbps(gpu.card_link), link_rate_gbps(gpu.slot_link),
                                 link_rate_gbps(expected_link(gpu, expectation, rate_gbps))});
  return fastest && rate_gbps > *fastest * 1.5;
}

std::optional<double> limit_of(const Gauge& gauge, const Figure& figure, const machine::Gpu& gpu,
                               const Expectation& expectation) {
  std::optional<double> limit;
  if (gauge.part == Part::compute) limit = compute_limit(gauge, figure, gpu, expectation);
  if (gauge.part == Part::sm) limit = 100;
  if (gauge.part == Part::memory) limit = pin_rate_gbps(gpu);
  if (gauge.part == Part::host_link && !bypasses_pcie(gpu, expectation, figure.value)) {
    limit = link_rate_gbps(expected_link(gpu, expectation, figure.value));
  }
  return limit > 0 ? limit : std::nullopt;
}

}  // namespace gpuvet::judge
