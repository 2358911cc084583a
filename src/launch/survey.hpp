#pragma once

#include <string>

#include "base/units.hpp"
#include "launch/interrupts.hpp"
#include "machine/inventory.hpp"

namespace gpuvet::launch {

/// The machine as gpuvet-survey saw it. A driver call can hang or crash, so none is made in this process; if the
/// survey does, or a signal comes, the inventory is as far as it got and `unfinished` says where.
machine::Inventory survey(Seconds limit, Interrupts& interrupts);

/// Why an inventory has no GPU, as a clause: "no NVIDIA driver is installed".
std::string why_no_gpu(const machine::Inventory& inventory);

}  // namespace gpuvet::launch
