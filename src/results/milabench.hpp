#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/files.hpp"

namespace gpuvet::results {

/// Of the moments at which a GPU was at work.
struct BusySamples {
  std::vector<double> used_mib = {};
  std::vector<double> watts = {};
};

/// One `<tag>.data` of a milabench run folder: what one process reported.
struct MilabenchFile {
  /// Empty if there is no `config` event, as for a benchmark that was skipped.
  std::string name = {};
  double weight = 0;
  /// Of a process that was given one GPU.
  std::optional<std::string> device = {};
  int ngpu = 1;
  /// It has `nolog` in its tag, and leaves the reporting to another.
  bool is_remote_worker = false;

  bool started = false;
  bool asked_to_stop = false;
  /// None if it never ended.
  std::optional<double> return_code = {};
  /// The finite ones.
  std::vector<double> rates = {};
  std::string unit = {};
  /// By physical index.
  std::map<std::string, BusySamples> gpus = {};
  /// The first loss or rate that cannot be right, as "file:line: cause".
  std::string bad_number = {};
  /// The last `error` event, and the last `message`.
  std::string error = {};
  std::string message = {};

  /// "file:line" of the last line read.
  std::string place = {};
  /// The config and the times of start and end, which two processes do not share.
  std::string identity = {};
  /// Each as "file:line: cause".
  std::vector<std::string> problems = {};
};

/// It reads past damage, which goes to `problems`.
MilabenchFile read_milabench_file(const fs::path& path);

}  // namespace gpuvet::results
