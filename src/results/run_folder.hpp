#pragma once

#include <optional>
#include <string>

#include "base/descriptor.hpp"
#include "base/files.hpp"
#include "results/agreement.hpp"
#include "results/run_record.hpp"

namespace gpuvet::results {

inline constexpr const char* page_file_name = "report.html";

/// The local time, as it names a folder. Throws std::system_error.
std::string folder_time();

/// outputs/<local time>, which is new. Throws std::system_error.
fs::path create_dated_folder();

/// The right to write a run folder: no other gpuvet can have it while this lives.
class RunFolder {
 public:
  /// In `wanted`, or in a new folder outputs/<local time>. The files of an earlier run there move to previous-<n>/.
  /// Throws InputError if the folder is in use or cannot be written.
  static RunFolder create(const std::optional<fs::path>& wanted, const RunRecord& record);
  /// An existing run's. Throws InputError.
  static RunFolder open(const fs::path& root);

  const fs::path& root() const { return root_; }
  /// Where an earlier run's files went, if there were any.
  const std::optional<fs::path>& previous() const { return previous_; }

 private:
  explicit RunFolder(fs::path root);

  fs::path root_;
  Descriptor lock_;
  std::optional<fs::path> previous_;
};

/// For sb-run.log: with the time, and without its newline.
std::string log_line(const std::string& message);

/// What goes to a job's output.log of `bytes`, after so many have come. The log's size is bounded.
std::string logged_output(std::size_t earlier_bytes, std::string_view bytes);

/// Where a job's results.json is: its own folder, or the rank's if that holds the models of a group.
fs::path results_folder(const fs::path& node_folder, const PlannedJob& job);

/// Moves what an unfinished job left into attempt-<n>/ of its folder, where no merge reads it.
void set_attempt_aside(const fs::path& node_folder, const PlannedJob& job);

/// results.json, and rawdata.log if it is asked for, of all those among `jobs` that share these files with `job`.
void write_job_files(const fs::path& node_folder, const PlannedJob& job, const std::vector<JobResult>& jobs);

/// results-summary.json and results-summary.jsonl.
void write_summaries(const fs::path& root, const RunRecord& record, const ComparedResults& node);

}  // namespace gpuvet::results
