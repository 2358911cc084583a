#pragma once

// The machine that the fake driver libraries act out. It is the JSON file named by GPUVET_FAKE_DRIVER, which
// tests/e2e/machines.py writes, and it is read again at every call so that a test can change it under a running
// program.

#include <unistd.h>
#include <nlohmann/json.hpp>

#include <cstdlib>
#include <fstream>
#include <string>

namespace fake {

using Json = nlohmann::json;

inline Json read_machine() {
  const char* path = std::getenv("GPUVET_FAKE_DRIVER");
  return Json::parse(std::ifstream(path != nullptr ? path : ""));
}

/// The status that the machine's or a GPU's "faults" force on a function, or 0. For "hang" it never returns.
inline int forced_status(const Json& owner, const char* function) {
  const Json fault = owner.value("faults", Json::object()).value(function, Json(0));
  if (fault == "hang") {
    for (;;) pause();
  }
  return fault.get<int>();
}

inline void copy_text(const std::string& text, char* buffer, std::size_t size) {
  buffer[text.copy(buffer, size - 1)] = '\0';
}

}  // namespace fake
