#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "base/descriptor.hpp"
#include "base/error.hpp"
#include "base/files.hpp"

namespace gpuvet {

/// Its message is the cause alone, without the file's name.
class UnreadableFile : public InputError {
 public:
  using InputError::InputError;
};

/// The lines of a file of any size that a user saved, as UTF-8, whether it has a BOM, is UTF-16 or has CR or CRLF line
/// ends. Throws UnreadableFile.
class UserLines {
 public:
  UserLines(const fs::path& path, std::size_t max_line_bytes);

  /// Without its end, and valid until the next call. None after the last.
  std::optional<std::string_view> next();
  /// Of the last line given, from 1.
  std::size_t number() const { return number_; }

 private:
  /// False at the end of the file.
  bool fill();
  void decode();

  Descriptor file_;
  std::size_t max_line_bytes_;
  std::unique_ptr<void, void (*)(void*)> converter_{nullptr, nullptr};
  bool knows_encoding_ = false;
  /// Read, and not yet part of `text_`.
  std::string bytes_;
  std::string text_;
  std::size_t start_ = 0;
  std::size_t number_ = 0;
  bool follows_cr_ = false;
};

}  // namespace gpuvet
