#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>

namespace gpuvet::tools {

/// The reads or the writes of a fio job.
struct FioDirection {
  double iops = 0;
  double bytes_per_s = 0;
  double runtime_ms = 0;
  /// By "95.0", "99.0" and "99.9".
  std::map<std::string, double> latency_ns = {};
};

struct FioResult {
  /// An errno, or 0.
  int error = 0;
  std::int64_t block_bytes = 0;
  /// By "read" and "write", of those that the job did.
  std::map<std::string, FioDirection> directions = {};
};

/// Of `--output-format=json` for one job, with `group_reporting` and `lat_percentiles`. Throws UnknownOutput.
FioResult parse_fio(std::string_view output);

}  // namespace gpuvet::tools
