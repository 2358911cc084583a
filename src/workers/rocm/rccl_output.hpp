#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace gpuvet::rocm {

struct RcclTiming {
  double time_us = 0;
  double algbw = 0;
  double busbw = 0;
};

struct RcclRow {
  std::uint64_t bytes = 0;
  std::string type;
  RcclTiming out_of_place;
  RcclTiming in_place;
};

struct RcclReport {
  /// The GPUs that took part.
  std::int64_t ranks = 0;
  /// Each size once, and none empty.
  std::vector<RcclRow> rows;
  /// At least 1 if its check failed. Older releases do not count.
  std::uint64_t wrong_values = 0;
};

/// What a program of rccl-tests prints. Throws tools::UnknownOutput.
RcclReport parse_rccl_tests(std::string_view output);

}  // namespace gpuvet::rocm
