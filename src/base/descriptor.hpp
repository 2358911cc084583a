#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <utility>

namespace gpuvet {

/// Owns a file descriptor.
class Descriptor {
 public:
  Descriptor() = default;
  explicit Descriptor(int number) : number_(number) {}
  Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  Descriptor& operator=(Descriptor&& other) noexcept;
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;
  ~Descriptor() { close(); }

  int get() const { return number_; }
  bool is_open() const { return number_ >= 0; }
  void close();

 private:
  int number_ = -1;
};

struct Pipe {
  Descriptor read;
  Descriptor write;
};

/// Both ends close on exec.
Pipe make_pipe();

/// Writes everything, or throws std::system_error that names `what`.
void write_all(int descriptor, std::string_view bytes, std::string_view what);

/// Cuts the bytes of a descriptor into lines.
class LineReader {
 public:
  enum class State { data, would_block, ended };

  /// A longer line is handed out in pieces, so that a writer with no newlines cannot exhaust memory.
  explicit LineReader(std::size_t max_line_bytes) : max_line_bytes_(max_line_bytes) {}

  /// One read(2). Take the lines with next() before calling it again.
  State fill(int descriptor);
  /// Without its newline. Once the input has ended, also a last line that has none.
  std::optional<std::string> next();

 private:
  std::size_t max_line_bytes_;
  std::string buffer_;
  std::size_t start_ = 0;
  bool ended_ = false;
};

}  // namespace gpuvet
