#include "base/user_lines.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <iconv.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>
#include <utility>

namespace gpuvet {
namespace {

constexpr std::size_t chunk_bytes = std::size_t{256} << 10U;
constexpr std::string_view utf8_bom = "\xEF\xBB\xBF";

[[noreturn]] void throw_cause() { throw UnreadableFile(std::generic_category().message(errno)); }

}  // namespace

UserLines::UserLines(const fs::path& path, std::size_t max_line_bytes)
    : file_(::open(path.c_str(), O_RDONLY | O_CLOEXEC)), max_line_bytes_(max_line_bytes) {
  if (!file_.is_open()) throw_cause();
}

std::optional<std::string_view> UserLines::next() {
  if (start_ == text_.size() && !fill()) return std::nullopt;
  if (std::exchange(follows_cr_, false) && text_[start_] == '\n') ++start_;
  if (start_ == text_.size() && !fill()) return std::nullopt;
  std::size_t length = 0;
  do {
    const std::string_view rest = std::string_view(text_).substr(start_ + length);
    const std::string_view to_lf = rest.substr(0, rest.find('\n'));
    length += std::min(to_lf.find('\r'), to_lf.size());
    if (length > max_line_bytes_) {
      throw UnreadableFile(fmt::format("line {} is longer than {} bytes", number_ + 1, max_line_bytes_));
    }
  } while (start_ + length == text_.size() && fill());

  std::string_view line = std::string_view(text_).substr(start_, length);
  start_ += length;
  if (start_ < text_.size()) follows_cr_ = text_[start_++] == '\r';
  ++number_;
  // On any line, since files are joined with cat.
  if (line.starts_with(utf8_bom)) line.remove_prefix(utf8_bom.size());
  return line;
}

bool UserLines::fill() {
  text_.erase(0, std::exchange(start_, 0));
  const std::size_t before = text_.size();
  while (text_.size() == before) {
    const std::size_t held = bytes_.size();
    bytes_.resize(held + chunk_bytes);
    const ssize_t count = ::read(file_.get(), bytes_.data() + held, chunk_bytes);
    if (count < 0 && errno != EINTR) throw_cause();
    bytes_.resize(held + static_cast<std::size_t>(std::max<ssize_t>(count, 0)));
    if (count == 0) {
      // Half a character is the mark of a file that was cut off, and so is kept.
      text_ += std::exchange(bytes_, {});
      break;
    }
    if (knows_encoding_ || bytes_.size() >= 2) decode();
  }
  return text_.size() > before;
}

void UserLines::decode() {
  if (const char* encoding = std::exchange(knows_encoding_, true) ? nullptr : utf16_encoding(bytes_)) {
    iconv_t opened = iconv_open("UTF-8", encoding);
    if (reinterpret_cast<std::intptr_t>(opened) == -1) throw UnreadableFile("it is UTF-16, which cannot be read here");
    converter_ = {opened, [](void* converter) { iconv_close(converter); }};
  }
  if (!converter_) {
    text_ += bytes_;
    bytes_.clear();
    return;
  }
  const std::size_t before = text_.size();
  std::size_t input_left = bytes_.size();
  std::size_t output_left = 2 * input_left;
  text_.resize(before + output_left);
  char* input = bytes_.data();
  char* output = text_.data() + before;
  if (iconv(converter_.get(), &input, &input_left, &output, &output_left) == static_cast<std::size_t>(-1) &&
      errno != EINVAL) {
    throw UnreadableFile(fmt::format("it begins as UTF-16, and after line {} is something else", number_));
  }
  text_.resize(text_.size() - output_left);
  bytes_.erase(0, bytes_.size() - input_left);
}

}  // namespace gpuvet
