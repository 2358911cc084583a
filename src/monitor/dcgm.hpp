#pragma once

#include <string_view>

#include "base/json.hpp"

namespace gpuvet::monitor {

/// The activity values of whole GPUs on a dcgm-exporter's page, by UUID and then by row key, in the rows' units.
/// Lines that are anything else, and values that cannot be true, are passed over.
Json dcgm_activity(std::string_view page);

}  // namespace gpuvet::monitor
