#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace gpuvet {

/// Splits by the shell's quoting rules, without any expansion. An unclosed quote throws InputError.
std::vector<std::string> split_shell_words(std::string_view line);

/// The form of `word` that a shell reads back as exactly that one word.
std::string shell_quote(std::string_view word);

}  // namespace gpuvet
