#pragma once

#include <string>

#include "base/units.hpp"

namespace gpuvet::monitor {

/// Times each query on the first GPU, and gives a Markdown table with the period that it would get at this interval.
std::string cost_table(Seconds interval);

}  // namespace gpuvet::monitor
