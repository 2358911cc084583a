#pragma once

#include <optional>

#include "judge/check_tests.hpp"
#include "judge/reference.hpp"
#include "protocol/events.hpp"

namespace gpuvet::judge {

/// One way, after the line code and before packet headers. None if either part of the link is unknown.
std::optional<double> link_rate_gbps(const machine::PcieLink& link);

/// Whether a measured rate is more than the link can carry. What was read of the link is then stale, or made up by a
/// hypervisor.
bool outruns(double rate_gbps, const machine::PcieLink& link);

/// The link that a healthy card would have where it sits, given that it was measured at `rate_gbps`.
machine::PcieLink expected_link(const machine::Gpu& gpu, const Expectation& expectation, double rate_gbps);

/// Whether a host-link rate is far beyond the card's PCIe link, as it is where NVLink joins CPU and GPU.
bool bypasses_pcie(const machine::Gpu& gpu, const Expectation& expectation, double rate_gbps);

/// The most that the device could reach, from its own properties and in the figure's unit. None if it has no known
/// limit.
std::optional<double> limit_of(const Gauge& gauge, const Figure& figure, const machine::Gpu& gpu,
                               const Expectation& expectation);

}  // namespace gpuvet::judge
