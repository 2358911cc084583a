#pragma once

#include <string>

#include "base/error.hpp"
#include "base/files.hpp"

namespace gpuvet {

/// "<file>: <cause>", whose parts can be had again whatever the file's name holds.
class FileError : public InputError {
 public:
  FileError(const fs::path& file, const std::string& cause)
      : InputError(file.string() + ": " + cause), file_size_(file.native().size()) {}

  std::string file() const { return {what(), file_size_}; }
  std::string cause() const { return what() + file_size_ + 2; }

 private:
  std::size_t file_size_;
};

}  // namespace gpuvet
