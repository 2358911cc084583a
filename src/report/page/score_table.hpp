#pragma once

#include "judge/score/score.hpp"
#include "report/page/page.hpp"

namespace gpuvet::page {

Section score_section(const score::Table& scores, const std::string& title = "Score");

}  // namespace gpuvet::page
