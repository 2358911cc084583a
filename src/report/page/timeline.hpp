#pragma once

#include <map>
#include <string>
#include <vector>

#include "base/files.hpp"
#include "report/page/chart.hpp"

namespace gpuvet::page {

enum class Gauge { cpu, cpu_cores, ram, gpu_load, gpu_memory, gpu_temperature, gpu_power, gpu_clock };

/// What a monitor saw. Times are seconds since 1970.
struct Timeline {
  /// By gauge and GPU, which is 0 for the host's. In any order.
  std::map<Gauge, std::map<int, std::vector<Point>>> points = {};
  std::vector<Phase> phases = {};
  /// Which clock it is and when it starts; empty for UTC.
  std::string clock = {};
  /// What a reader should know of it.
  std::vector<std::string> notes = {};
  /// What could not be read, each as "file:line: cause".
  std::vector<std::string> problems = {};

  /// Of many problems, only the first are kept.
  void add_problem(const fs::path& file, std::size_t line, std::string_view cause);
};

/// One for each gauge that was read, over the same times. A line is broken where samples are missing.
std::vector<Chart> charts_of(const Timeline& timeline);

/// Adds the rows of a monitor.jsonl, ours or SuperBench's, and gives the time that they span.
std::optional<Phase> read_monitor_rows(const fs::path& file, Timeline& timeline);

/// GPU Benchmark's monitor CSV, or ours, also as spreadsheets save it. Throws UnreadableFile.
Timeline read_monitor_csv(const fs::path& file);

/// Of all the monitor.jsonl in a node's folder, with a phase for each.
Timeline read_node_monitor(const fs::path& node_folder);

/// A CSV by its name, or JSON lines by their first row.
bool is_monitor_file(const fs::path& file);
/// Either kind. Throws InputError if it has no readable row.
Timeline read_monitor_file(const fs::path& file);

}  // namespace gpuvet::page
