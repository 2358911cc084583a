#pragma once

#include <string>
#include <vector>

#include "cli/command_spec.hpp"

/// What is derived from the commands' declarations, besides their help.
namespace gpuvet::cli {

/// Those that the parser gives every command. Their targets are null, and tell only the kind.
std::vector<Option> common_options();

inline bool is_positional(const Option& option) { return !option.names.starts_with('-'); }
inline bool is_flag(const Option& option) { return std::holds_alternative<bool*>(option.target); }
inline bool takes_several(const Option& option) {
  return std::holds_alternative<std::vector<std::string>*>(option.target);
}

/// The answer to `gpuvet __complete WORD...`, which the scripts of shells/ ask with the word under the cursor last. Its
/// first line says what else fits: "files", "folders" or "nothing". Each other is a candidate, a tab and a description.
std::string completions(const CommandSpec& root, std::vector<std::string> words);

/// gpuvet(1) in roff, which the build gets from `gpuvet __manual`.
std::string manual_page(const CommandSpec& root);

/// `gpuvet completion`.
CommandSpec completion_spec();

}  // namespace gpuvet::cli
