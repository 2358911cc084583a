#pragma once

#include <vector>

#include "base/files.hpp"
#include "base/json.hpp"
#include "results/job_result.hpp"

namespace gpuvet::results {

inline constexpr const char* monitor_file_name = "monitor.jsonl";

/// SuperBench's "monitor/<metric>:<gpu>", from the samples of all the jobs. Lines that are no samples are passed over.
Json merge_monitor(const fs::path& node_folder, const std::vector<JobResult>& jobs);

}  // namespace gpuvet::results
