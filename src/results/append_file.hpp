#pragma once

#include <string_view>

#include "base/descriptor.hpp"
#include "base/files.hpp"

namespace gpuvet::results {

/// Unbuffered, so that what was appended outlives a kill. Throws std::system_error that names the file.
class AppendFile {
 public:
  /// Creates the file and its folders if need be.
  explicit AppendFile(fs::path path);

  void append(std::string_view bytes) const;

 private:
  fs::path path_;
  Descriptor file_;
};

}  // namespace gpuvet::results
