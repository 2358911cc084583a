#pragma once

#include "judge/assessment.hpp"

namespace gpuvet::judge {

/// The figure's row in the table: its status, and for a bad one the cause and the action.
Finding figure_finding(const results::NodeResults& node, const CheckTest& test, const Assessment& assessment);

/// Of two such rows: by status, and then by how each stands to its limit.
bool is_worse(const Finding& left, const Finding& right);

}  // namespace gpuvet::judge
