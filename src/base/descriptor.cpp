#include "base/descriptor.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>

#include "base/error.hpp"

namespace gpuvet {

Descriptor& Descriptor::operator=(Descriptor&& other) noexcept {
  if (this != &other) {
    close();
    number_ = std::exchange(other.number_, -1);
  }
  return *this;
}

void Descriptor::close() {
  if (is_open()) ::close(std::exchange(number_, -1));
}

Pipe make_pipe() {
  std::array<int, 2> ends{};
  if (::pipe2(ends.data(), O_CLOEXEC) != 0) throw_errno("cannot make a pipe");
  return {.read = Descriptor(ends[0]), .write = Descriptor(ends[1])};
}

void write_all(int descriptor, std::string_view bytes, std::string_view what) {
  while (!bytes.empty()) {
    const ssize_t count = ::write(descriptor, bytes.data(), bytes.size());
    if (count < 0 && errno != EINTR) throw_errno("cannot write " + std::string(what));
    if (count > 0) bytes.remove_prefix(static_cast<std::size_t>(count));
  }
}

LineReader::State LineReader::fill(int descriptor) {
  buffer_.erase(0, std::exchange(start_, 0));
  std::array<char, 65536> chunk;
  const ssize_t count = ::read(descriptor, chunk.data(), chunk.size());
  if (count > 0) {
    buffer_.append(chunk.data(), static_cast<std::size_t>(count));
    return State::data;
  }
  if (count < 0 && (errno == EAGAIN || errno == EINTR)) return State::would_block;
  ended_ = true;
  return State::ended;
}

std::optional<std::string> LineReader::next() {
  const std::string_view rest = std::string_view(buffer_).substr(start_);
  const auto newline = rest.find('\n');
  if (newline <= max_line_bytes_) {
    start_ += newline + 1;
    return std::string(rest.substr(0, newline));
  }
  if (rest.empty() || (!ended_ && rest.size() <= max_line_bytes_)) return std::nullopt;
  const std::size_t length = std::min(rest.size(), max_line_bytes_);
  start_ += length;
  return std::string(rest.substr(0, length));
}

}  // namespace gpuvet
