#pragma once

#include <string>

#include "monitor/sample.hpp"

namespace gpuvet::monitor {

/// dcgm-exporter breaks three of Prometheus's naming rules, so no one page can match it and pass promtool.
enum class Spelling {
  lint_clean,  ///< `model_name`, counters without a type, and a name of our own for the PCIe replays.
  dcgm,        ///< `modelName`, typed counters, and DCGM_FI_DEV_PCIE_REPLAY_COUNTER.
};

/// In Prometheus's text format. With no sample, it says only that the monitor is down.
std::string exposition(const Sample* sample, Spelling spelling);

}  // namespace gpuvet::monitor
