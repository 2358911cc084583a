#pragma once

#include <string>

#include "judge/verdict.hpp"
#include "machine/inventory.hpp"

namespace gpuvet::report {

/// The machine in a line, and a row for each figure. So that any number of GPUs fit one screen, a row shows the worst.
std::string check_table(const machine::Inventory& inventory, const judge::Verdict& verdict, bool colour);

}  // namespace gpuvet::report
