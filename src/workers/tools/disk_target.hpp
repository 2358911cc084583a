#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "base/descriptor.hpp"
#include "base/files.hpp"
#include "workers/sdk/job.hpp"

namespace gpuvet::tools {

/// How a program opens a target that it was given as its standard input. It then gets the very file that was
/// checked, and needs no name for it.
inline constexpr const char* disk_target_path = "/proc/self/fd/0";

/// Every size of a target is a multiple of it, and so is a whole number of any job's blocks.
inline constexpr std::int64_t disk_size_step = std::int64_t{4} << 20U;

struct DiskTarget {
  Descriptor file;
  /// Leads its metrics.
  std::string label;
  std::int64_t bytes = 0;
  /// Whether I/O can bypass the page cache.
  bool is_direct = true;
};

/// A file in `folder` that has no name, so that it is gone once this process and its children are, however they end.
/// It takes at most half of the free space if it `may_shrink`, and else nine tenths. Throws JobError.
DiskTarget scratch_file(sdk::Job& job, const fs::path& folder, std::int64_t bytes, bool may_shrink);

/// One that is `to_write` is claimed for as long as it is open, so nobody can mount it meanwhile. Throws JobError, also
/// if writing could destroy something.
DiskTarget block_device(sdk::Job& job, const fs::path& path, bool to_write);

}  // namespace gpuvet::tools
