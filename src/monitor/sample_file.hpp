#pragma once

#include <poll.h>

#include <optional>
#include <string>
#include <vector>

#include "base/descriptor.hpp"
#include "base/files.hpp"
#include "monitor/sample.hpp"

namespace gpuvet::monitor {

enum class RowFormat { jsonl, csv };

/// Where the rows go. A file on disk only ever ends in a whole row, and a pipe that nobody reads blocks nothing.
class SampleFile {
 public:
  /// No path means standard output. Throws InputError if the file cannot be written, or holds something.
  SampleFile(const std::optional<fs::path>& path, RowFormat format);

  // These throw std::system_error, after which the object is of no more use.
  void add(const Sample& sample);
  /// Writes what the reader has room for.
  void flush();
  /// Lets go of the rows that were held back until the GPUs were known.
  void release();

  /// Ready when flush() can go on. Its descriptor is negative if all is written.
  pollfd watched() const { return {unwritten_.empty() ? -1 : file_.get(), POLLOUT, 0}; }

 private:
  void write_to_disk();
  void write_to_stream();

  std::string name_;
  RowFormat format_;
  Descriptor file_;
  bool is_on_disk_ = false;
  /// Set once a CSV has its header.
  std::optional<std::size_t> gpus_;
  std::vector<Sample> held_;
  std::string unwritten_;
};

}  // namespace gpuvet::monitor
