#pragma once

#include <string>

#include "suite/milabench/change.hpp"

// The settings that say what a process does.
namespace gpuvet::milabench {

/// Ours for an option or a key of milabench's: "learning_rate" for "--lr".
std::string parameter_name_of(std::string_view key);

/// `argv`, `parameters`, `voir` and the keys of OPT. Gives whether they fix the batch, so that no sizer may change it.
bool change_work(Change& change);

/// For `command`, after all else: the rest of the settings reach its script, in MILABENCH_CONFIG.
void pass_settings_to_script(Change& change);

}  // namespace gpuvet::milabench
