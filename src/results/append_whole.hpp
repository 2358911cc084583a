#pragma once

#include <string>
#include <string_view>

namespace gpuvet::results {

/// Adds all of `bytes` to the end of a file or, as on a full disk, none. Throws std::system_error that gives `name`.
void append_whole(int file, std::string_view bytes, const std::string& name);

}  // namespace gpuvet::results
