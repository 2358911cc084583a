#include "workers/host/hidden_records.hpp"

#include <algorithm>
#include <utility>

namespace gpuvet::host {
namespace {

constexpr std::string_view sequence_start = "\033[";

}  // namespace

HiddenRecords::Parts HiddenRecords::add(std::string_view bytes) {
  Parts parts;
  while (!bytes.empty()) {
    if (sequence_.empty()) {
      const std::size_t plain = std::min(bytes.find(sequence_start.front()), bytes.size());
      parts.output += bytes.substr(0, plain);
      sequence_ = bytes.substr(plain, 1);
      bytes.remove_prefix(plain + sequence_.size());
    } else if (extend_sequence(bytes.front(), parts)) {
      bytes.remove_prefix(1);
    } else {
      parts.output += std::exchange(sequence_, {});
    }
  }
  return parts;
}

bool HiddenRecords::extend_sequence(char byte, Parts& parts) {
  if (sequence_.size() < sequence_start.size()) {
    if (byte != sequence_start.back()) return false;
  } else if (byte == 'z' && sequence_.size() % 2 == 0) {
    decode_sequence(parts);
    return true;
  } else if (byte < '0' || byte > '?' || sequence_.size() > 2 * max_line_bytes_) {
    return false;
  }
  sequence_ += byte;
  return true;
}

void HiddenRecords::decode_sequence(Parts& parts) {
  for (std::size_t at = sequence_start.size(); at < sequence_.size(); at += 2) {
    const auto byte = static_cast<char>(((sequence_[at] - '0') * 16) + (sequence_[at + 1] - '0'));
    if (byte != '\n') line_ += byte;
    if (byte == '\n' || line_.size() == max_line_bytes_) parts.lines.push_back(std::exchange(line_, {}));
  }
  sequence_.clear();
}

HiddenRecords::Parts HiddenRecords::finish() {
  Parts parts{.output = std::exchange(sequence_, {}), .lines = {}};
  if (!line_.empty()) parts.lines.push_back(std::exchange(line_, {}));
  return parts;
}

}  // namespace gpuvet::host
