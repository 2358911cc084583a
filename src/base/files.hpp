#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

namespace gpuvet {

namespace fs = std::filesystem;

/// A file that a user wrote, as UTF-8 with LF line ends, whether it was saved with a BOM, as UTF-16 or with CRLF.
/// Throws InputError, naming the file, if it is unreadable, binary or larger than `max_bytes`.
std::string read_user_text(const fs::path& path, std::size_t max_bytes);

/// iconv's name for a text that is UTF-16, by its BOM or the zero half of a first character that is ASCII; else null.
const char* utf16_encoding(std::string_view bytes);

/// The bytes of a file, or none if it cannot be read. For /sys, /proc and gpuvet's own files.
std::optional<std::string> read_if_readable(const fs::path& path);

/// Readers see the old content or the new, never a part. Creates the folders. Throws std::system_error.
void write_by_rename(const fs::path& path, std::string_view content);

}  // namespace gpuvet
