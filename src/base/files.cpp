#include "base/files.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <iconv.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <limits>
#include <memory>
#include <system_error>

#include "base/descriptor.hpp"
#include "base/error.hpp"
#include "base/file_error.hpp"

namespace gpuvet {
namespace {

/// Stops once it has more than `max_bytes`. On failure, errno says why.
std::optional<std::string> read_bytes(const fs::path& path, std::size_t max_bytes) {
  const Descriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file.is_open()) return std::nullopt;
  std::string bytes;
  std::array<char, 65536> chunk;
  while (bytes.size() <= max_bytes) {
    const ssize_t count = ::read(file.get(), chunk.data(), chunk.size());
    if (count == 0) break;
    if (count < 0 && errno != EINTR) return std::nullopt;
    if (count > 0) bytes.append(chunk.data(), static_cast<std::size_t>(count));
  }
  return bytes;
}

std::optional<std::string> to_utf8(std::string bytes, const char* encoding) {
  iconv_t opened = iconv_open("UTF-8", encoding);
  if (reinterpret_cast<std::intptr_t>(opened) == -1) return std::nullopt;
  const std::unique_ptr<void, int (*)(iconv_t)> converter(opened, iconv_close);
  std::string text(bytes.size() * 2, '\0');
  char* input = bytes.data();
  char* output = text.data();
  std::size_t input_left = bytes.size();
  std::size_t output_left = text.size();
  if (iconv(converter.get(), &input, &input_left, &output, &output_left) == static_cast<std::size_t>(-1)) {
    return std::nullopt;
  }
  text.resize(text.size() - output_left);
  return text;
}

std::string with_unix_line_ends(std::string_view text) {
  std::string result;
  result.reserve(text.size());
  for (std::size_t i = 0; i < text.size(); ++i) {
    if (text.substr(i, 2) != "\r\n") result += text[i] == '\r' ? '\n' : text[i];
  }
  return result;
}

}  // namespace

const char* utf16_encoding(std::string_view bytes) {
  if (bytes.size() < 2) return nullptr;
  if (bytes.starts_with("\xFF\xFE") || (bytes[0] != 0 && bytes[1] == 0)) return "UTF-16LE";
  if (bytes.starts_with("\xFE\xFF") || (bytes[0] == 0 && bytes[1] != 0)) return "UTF-16BE";
  return nullptr;
}

std::string read_user_text(const fs::path& path, std::size_t max_bytes) {
  auto text = read_bytes(path, max_bytes);
  if (!text) throw FileError(path, std::generic_category().message(errno));
  if (text->size() > max_bytes) {
    throw FileError(path, fmt::format("the file is larger than the limit of {} bytes", max_bytes));
  }
  if (const char* encoding = utf16_encoding(*text)) text = to_utf8(*text, encoding);
  if (!text || text->find('\0') != std::string::npos) {
    throw FileError(path, "this is not a text file in UTF-8 or UTF-16");
  }
  constexpr std::string_view bom = "\xEF\xBB\xBF";
  return with_unix_line_ends(std::string_view(*text).substr(text->starts_with(bom) ? bom.size() : 0));
}

std::optional<std::string> read_if_readable(const fs::path& path) {
  return read_bytes(path, std::numeric_limits<std::size_t>::max());
}

void write_by_rename(const fs::path& path, std::string_view content) {
  if (path.has_parent_path()) fs::create_directories(path.parent_path());
  const fs::path partial = path.parent_path() / fmt::format(".{}.{}.partial", path.filename().string(), ::getpid());
  const Descriptor file(::open(partial.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666));
  if (!file.is_open()) throw_errno("cannot write " + path.string());
  try {
    write_all(file.get(), content, path.string());
    fs::rename(partial, path);
  } catch (const std::system_error&) {
    ::unlink(partial.c_str());
    throw;
  }
}

}  // namespace gpuvet
