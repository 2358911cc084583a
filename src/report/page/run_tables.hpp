#pragma once

#include "report/page/markup.hpp"
#include "results/load.hpp"

/// What was measured, and on what.
namespace gpuvet::page {

Html run_facts(const results::Run& run);
Html gpus_table(const machine::Inventory& inventory);
Html jobs_table(const results::NodeResults& node);
Html metrics_table(const results::NodeResults& node);

}  // namespace gpuvet::page
