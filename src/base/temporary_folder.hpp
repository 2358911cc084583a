#pragma once

#include <cstdlib>
#include <string>
#include <system_error>

#include "base/error.hpp"
#include "base/files.hpp"

namespace gpuvet {

/// A new gpuvet-<purpose>-XXXXXX in `parent`, which only this user may enter. Throws std::system_error.
inline fs::path make_temporary_folder(const fs::path& parent, const std::string& purpose) {
  std::string name = parent / ("gpuvet-" + purpose + "-XXXXXX");
  if (::mkdtemp(name.data()) == nullptr) throw_errno("cannot make a temporary folder in " + parent.string());
  return name;
}

/// One that goes with this object, and with all that is in it.
class TemporaryFolder {
 public:
  TemporaryFolder(const fs::path& parent, const std::string& purpose) : path_(make_temporary_folder(parent, purpose)) {}
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder() {
    std::error_code ignored;
    fs::remove_all(path_, ignored);
  }

  const fs::path& path() const { return path_; }

 private:
  fs::path path_;
};

}  // namespace gpuvet
