#pragma once

#include "judge/verdict.hpp"
#include "report/page/markup.hpp"
#include "results/job_result.hpp"

namespace gpuvet::page {

/// A row for each figure of a check, with its worst part, its floor and its limit.
Html limits_table(const judge::Verdict& verdict);

/// Tests by parts. Empty if there is only one GPU and the limits say all.
Html parts_map(const results::NodeResults& node, const judge::Verdict& verdict);

}  // namespace gpuvet::page
