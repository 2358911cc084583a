#pragma once

#include <string>

#include "judge/verdict.hpp"
#include "machine/inventory.hpp"

namespace gpuvet::report {

/// A row for each passive check, then each fault in full, then the verdict.
std::string health_text(const machine::Inventory& inventory, const judge::Verdict& verdict, bool colour);

}  // namespace gpuvet::report
