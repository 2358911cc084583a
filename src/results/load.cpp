#include "results/load.hpp"

#include <fmt/format.h>

#include <utility>

#include "base/error.hpp"
#include "base/file_error.hpp"
#include "base/text.hpp"
#include "protocol/return_code.hpp"

namespace gpuvet::results {
namespace {

std::vector<Event> read_events(const fs::path& path) {
  const auto text = read_if_readable(path);
  if (!text) {
    std::error_code error;
    if (!fs::exists(path, error) && !error) return {};
    return {Problem{return_code::unparsable_output, "cannot read " + path.string()}};
  }
  std::vector<std::string> lines = split(*text, '\n');
  lines.pop_back();  // Empty, unless a kill cut it off.
  std::vector<Event> events;
  for (std::size_t index = 0; index < lines.size(); ++index) {
    try {
      events.push_back(parse_event(lines[index]));
    } catch (const InputError& error) {
      events.emplace_back(Problem{return_code::unparsable_output,
                                  fmt::format("{}:{} is damaged: {}", path.string(), index + 1, error.what())});
    }
  }
  return events;
}

template <class T>
T read_document(const fs::path& path, T (*from_json)(const Json&)) {
  const auto text = read_if_readable(path);
  if (!text) throw InputError("cannot read " + path.string());
  const auto document = parse_json(*text);
  if (!document) throw FileError(path, "it is not valid JSON");
  try {
    return from_json(*document);
  } catch (const InputError& error) {
    throw FileError(path, error.what());
  }
}

}  // namespace

JobResult load_job(const fs::path& node_folder, PlannedJob job) {
  const fs::path folder = node_folder / job.folder;
  std::vector<Event> events;
  std::error_code error;
  for (int number = 1; fs::exists(folder / fmt::format("attempt-{}", number), error); ++number) {
    for (Event& event : read_events(folder / fmt::format("attempt-{}", number) / "events.jsonl")) {
      events.push_back(std::move(event));
    }
    events = lasting_events(collect(job, events));
  }
  for (Event& event : read_events(folder / "events.jsonl")) events.push_back(std::move(event));
  return collect(std::move(job), events);
}

Run load_run(const fs::path& root) {
  RunRecord record = read_record(root);
  if (record.is_fleet()) throw InputError(root.string() + " is the run of a fleet, and not of one machine");
  return load_run(root, std::move(record));
}

Run load_run(const fs::path& root, RunRecord record) {
  Run run{.record = std::move(record)};
  const fs::path folder = run.record.node_folder(root);
  run.node.inventory = read_document(folder / "inventory.json", machine::inventory_from_json);
  std::error_code error;
  if (fs::exists(folder / "health.json", error) || error) {
    run.node.health = read_document(folder / "health.json", machine::health_from_json);
  }
  for (const Round& round : run.record.rounds) {
    for (const Stage& stage : round) {
      for (const PlannedJob& job : stage.jobs) run.node.jobs.push_back(load_job(folder, job));
    }
  }
  return run;
}

}  // namespace gpuvet::results
