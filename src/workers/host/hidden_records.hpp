#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

namespace gpuvet::host {

/// Takes out of a program's standard output the records that milabench's scripts hide there when DATA_FD is 1, as it
/// is behind a launcher or ssh: `ESC [ payload z`, with each half of a byte as the character 0x30 + n.
class HiddenRecords {
 public:
  struct Parts {
    /// All else, as it was written.
    std::string output;
    /// Without their newlines.
    std::vector<std::string> lines;
  };

  /// A longer line is handed out in pieces.
  explicit HiddenRecords(std::size_t max_line_bytes) : max_line_bytes_(max_line_bytes) {}

  /// A sequence may be cut anywhere between two calls.
  Parts add(std::string_view bytes);
  /// What is left at the end of the output.
  Parts finish();

 private:
  /// False if the byte is no part of the sequence, which then was none of ours.
  bool extend_sequence(char byte, Parts& parts);
  void decode_sequence(Parts& parts);

  std::size_t max_line_bytes_;
  /// From its ESC on.
  std::string sequence_;
  std::string line_;
};

}  // namespace gpuvet::host
