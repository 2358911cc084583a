#pragma once

#include <vector>

#include "judge/outliers/node_finding.hpp"
#include "judge/outliers/norms.hpp"
#include "judge/outliers/odd_settings.hpp"

namespace gpuvet::judge::fleet {

/// A node's slow readings, as one finding for each part in which they are too many or too slow to be chance. `parts`
/// is Comparison::parts.
NodeFindings slow_parts(const Table& table, std::size_t node, const std::vector<SlowReading>& readings,
                        std::size_t parts, const std::vector<OddSetting>& odd);

}  // namespace gpuvet::judge::fleet
