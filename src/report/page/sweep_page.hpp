#pragma once

#include "judge/sharing/advice.hpp"
#include "report/page/page.hpp"

namespace gpuvet::page {

/// Gives the page its summary, and the sections from the recommendation to the table of points.
void add_sweep(Page& page, const sharing::Advice& advice, const judge::Verdict& verdict);

}  // namespace gpuvet::page
