#include "results/run_folder.hpp"

#include <fcntl.h>
#include <fmt/chrono.h>
#include <fmt/format.h>
#include <sys/file.h>

#include <algorithm>
#include <cerrno>
#include <ctime>
#include <set>
#include <system_error>
#include <utility>
#include <vector>

#include "base/error.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "results/monitor_summary.hpp"
#include "results/superbench.hpp"
#include "results/sweep_record.hpp"

namespace gpuvet::results {
namespace {

bool is_present(const fs::path& path) { return fs::exists(fs::symlink_status(path)); }

/// Creates the first of stem-<first>, stem-<first + 1>, ... that does not exist.
fs::path create_numbered(const std::string& stem, int first) {
  for (int number = first;; ++number) {
    fs::path folder = fmt::format("{}-{}", stem, number);
    if (!is_present(folder) && fs::create_directory(folder)) return folder;
  }
}

std::set<std::string> top_level_names(bool flat, bool fleet) {
  std::set<std::string> names{"run.json", "sb-run.log", "verdict.json", page_file_name};
  if (flat) {
    names.insert({"inventory.json", "results-summary.json", "benchmarks"});
  } else {
    names.insert({"drill.json", "sb.config.yaml", "hostfile", "results-summary.jsonl", "nodes"});
    if (fleet) names.insert({"bad-nodes.txt", "mpi_pattern.txt"});
  }
  return names;
}

/// Ours or SuperBench's.
bool holds_a_run(const fs::path& root) {
  const auto traces = {"run.json", "sb-run.log", "sb-exec.log", "results-summary.jsonl"};
  return std::any_of(traces.begin(), traces.end(), [&](const char* name) { return is_present(root / name); });
}

std::optional<fs::path> set_earlier_run_aside(const fs::path& root, const RunRecord& record) {
  std::set<std::string> names = top_level_names(record.is_flat(), record.is_fleet());
  if (record.command == sweep_command || (holds_a_run(root) && is_present(root / sweep_document_name))) {
    names.insert({sweep_document_name, sweep_points_name});
  }
  if (!holds_a_run(root)) {
    for (const std::string& name : names) {
      if (!is_present(root / name)) continue;
      throw InputError(
          fmt::format("{} is in the way, and no run wrote it; choose another --output-dir", (root / name).string()));
    }
    return std::nullopt;
  }
  if (is_present(root / "inventory.json")) names.merge(top_level_names(true, false));
  if (is_present(root / "nodes")) names.merge(top_level_names(false, true));
  names.insert("sb-exec.log");
  fs::path aside = create_numbered((root / "previous").string(), 1);
  // The record goes last: without it, what a kill left behind would be taken for the user's own files.
  std::vector<std::string> in_order(names.begin(), names.end());
  std::ranges::stable_partition(in_order, [](const std::string& name) { return name != "run.json"; });
  for (const std::string& name : in_order) {
    if (is_present(root / name)) fs::rename(root / name, aside / name);
  }
  return aside;
}

/// Those of files that were being written when the run was killed. They do no harm, so neither does a failure here.
void remove_drafts(const fs::path& root) {
  std::error_code error;
  std::error_code ignored;
  for (fs::recursive_directory_iterator entry(root, error); !error && entry != end(entry); entry.increment(error)) {
    const std::string name = entry->path().filename();
    if (name.starts_with('.') && name.ends_with(".partial") && entry->is_regular_file(ignored)) {
      fs::remove(entry->path(), ignored);
    }
  }
}

[[noreturn]] void throw_unwritable(const fs::path& root, const std::system_error& error) {
  throw InputError(fmt::format("cannot write results to {}: {}; choose another place with --output-dir", root.string(),
                               error.code().message()));
}

}  // namespace

std::string folder_time() {
  const std::time_t now = std::time(nullptr);
  std::tm parts{};
  if (localtime_r(&now, &parts) == nullptr) throw_errno("cannot read the local time");
  return fmt::format("{:%Y-%m-%d_%H-%M-%S}", parts);
}

fs::path create_dated_folder() {
  fs::create_directories("outputs");
  const std::string stem = "outputs/" + folder_time();
  return fs::create_directory(stem) ? fs::path(stem) : create_numbered(stem, 2);
}

RunFolder::RunFolder(fs::path root) : root_(std::move(root)) {
  const fs::path path = root_ / ".lock";
  const int number = ::open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666);
  if (number < 0) throw_errno("cannot write " + path.string());
  lock_ = Descriptor(number);
  // Other errors mean a file system without locks, as some clusters mount theirs, and that must not stop a run.
  if (::flock(number, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
    throw InputError(root_.string() + " is in use by another gpuvet; wait for it, or choose another folder");
  }
}

RunFolder RunFolder::create(const std::optional<fs::path>& wanted, const RunRecord& record) {
  try {
    if (wanted) fs::create_directories(*wanted);
    RunFolder folder(wanted ? *wanted : create_dated_folder());
    folder.previous_ = set_earlier_run_aside(folder.root_, record);
    write_record(folder.root_, record);
    return folder;
  } catch (const std::system_error& error) {
    throw_unwritable(wanted.value_or("outputs"), error);
  }
}

RunFolder RunFolder::open(const fs::path& root) {
  read_record(root);  // So that no lock file is left in a folder that is not a run's.
  try {
    RunFolder folder(root);
    remove_drafts(root);
    return folder;
  } catch (const std::system_error& error) {
    throw InputError(error.what());
  }
}

std::string log_line(const std::string& message) {
  return fmt::format("{:%Y-%m-%dT%H:%M:%S}Z {}", fmt::gmtime(std::time(nullptr)), printable(message));
}

std::string logged_output(std::size_t earlier_bytes, std::string_view bytes) {
  constexpr std::size_t most = 16 * mib;
  if (earlier_bytes > most) return {};
  std::string kept(bytes.substr(0, most - earlier_bytes));
  if (kept.size() < bytes.size()) kept += fmt::format("\n[gpuvet dropped the output after {} MiB]\n", most / mib);
  return kept;
}

fs::path results_folder(const fs::path& node_folder, const PlannedJob& job) {
  const fs::path own = node_folder / job.folder;
  return job.is_in_group() ? own.parent_path() : own;
}

void set_attempt_aside(const fs::path& node_folder, const PlannedJob& job) {
  for (const char* name : {"results.json", "rawdata.log"}) fs::remove(results_folder(node_folder, job) / name);
  const fs::path job_folder = node_folder / job.folder;
  if (!is_present(job_folder / "events.jsonl")) return;
  const fs::path aside = create_numbered((job_folder / "attempt").string(), 1);
  for (const char* name : {"output.log", monitor_file_name, "events.jsonl"}) {
    if (is_present(job_folder / name)) fs::rename(job_folder / name, aside / name);
  }
}

void write_job_files(const fs::path& node_folder, const PlannedJob& job, const std::vector<JobResult>& jobs) {
  const std::string shared = job.is_in_group() ? job.folder.substr(0, job.folder.rfind('/') + 1) : "";
  Json document = Json::array();
  std::string raw_data;
  for (const JobResult& result : jobs) {
    if (shared.empty() ? result.job.folder != job.folder : !result.job.folder.starts_with(shared)) continue;
    document.push_back(std::move(results_document(result).front()));
    if (logs_raw_data(result.job)) raw_data += raw_data_text(result);
  }
  const fs::path folder = results_folder(node_folder, job);
  write_by_rename(folder / "results.json", dump_json(document, 2) + '\n');
  if (logs_raw_data(job)) write_by_rename(folder / "rawdata.log", raw_data);
}

void write_summaries(const fs::path& root, const RunRecord& record, const ComparedResults& node) {
  for (const std::size_t place : node.blamed_jobs) {
    write_job_files(record.node_folder(root), node.jobs[place].job, node.jobs);
  }
  Json summary = merge_summary(node.jobs);
  const Json monitored = merge_monitor(record.node_folder(root), node.jobs);
  for (const auto& item : monitored.items()) summary.emplace(item.key(), Json(item.value()));
  write_by_rename(record.node_folder(root) / "results-summary.json", dump_json(summary, 2) + '\n');
  if (record.is_flat()) return;
  summary["node"] = record.node;
  write_by_rename(root / "results-summary.jsonl", dump_json(summary) + '\n');
}

}  // namespace gpuvet::results
