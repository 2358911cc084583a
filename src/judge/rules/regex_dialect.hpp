#pragma once

#include <string>
#include <string_view>

namespace gpuvet::rules {

struct PcreText {
  std::string text;
  /// It had the flag (?a): \d and \w are of ASCII alone.
  bool is_ascii = false;
};

/// Respells the few things that mean one thing to Python and another to PCRE2. Throws InputError, with the cause alone,
/// for escapes and verbs that Python does not have.
PcreText to_pcre(std::string_view python);

}  // namespace gpuvet::rules
