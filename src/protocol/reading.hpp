#pragma once

#include <fmt/format.h>

#include <string>
#include <string_view>

#include "base/error.hpp"
#include "base/json.hpp"

namespace gpuvet {

/// Runs `read`, and turns the JSON library's complaints into an InputError about `what`.
template <class Read>
auto reading(std::string_view what, const Read& read) {
  try {
    return read();
  } catch (const Json::exception& error) {
    const std::string_view message = error.what();
    throw InputError(fmt::format("bad {}: {}", what, message.substr(message.find("] ") + 2)));
  }
}

/// Throws InputError unless `document` is of the protocol that we speak.
void require_protocol(const Json& document);

}  // namespace gpuvet
