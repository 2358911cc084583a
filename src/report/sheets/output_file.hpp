#pragma once

#include <string>
#include <string_view>

#include "base/descriptor.hpp"
#include "base/files.hpp"

namespace gpuvet::sheets {

/// As write_by_rename, for a file too large to hold in memory. Throws std::system_error.
class OutputFile {
 public:
  explicit OutputFile(fs::path path);
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;
  ~OutputFile();

  OutputFile& operator<<(std::string_view text);
  /// Where the content is until `commit`, for a library that writes it by itself.
  const fs::path& draft() const { return draft_; }
  void commit();

 private:
  void flush();

  fs::path path_;
  fs::path draft_;
  Descriptor file_;
  std::string held_;
};

}  // namespace gpuvet::sheets
