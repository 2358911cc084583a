#pragma once

#include <optional>
#include <string_view>

#include "base/json.hpp"

namespace gpuvet::info {

/// In the form of Python's xmltodict, which SuperBench uses: attributes are "@name", an element that repeats is a list,
/// and an empty one is null. None if the text is not well formed. No DTD is fetched.
std::optional<Json> xml_to_json(std::string_view text);

}  // namespace gpuvet::info
