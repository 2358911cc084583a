#include "results/fleet.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <system_error>

#include "base/error.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "base/user_lines.hpp"
#include "results/agreement.hpp"
#include "results/fleet_builder.hpp"
#include "results/fleet_run.hpp"
#include "results/superbench.hpp"

namespace gpuvet::results {
namespace {

using Kind = FleetProblem::Kind;

/// For one node. 100,000 metrics take a tenth of it.
constexpr std::size_t max_result_bytes = 64 * mib;
/// So many mean that it is some other file.
constexpr std::size_t max_unreadable_lines = 10'000;
/// Enough for collected/<node>/outputs/<time>.
constexpr int max_depth = 4;

bool is_there(const fs::path& path) {
  std::error_code ignored;
  return fs::exists(path, ignored);
}

fs::path folder_of(const fs::path& file) { return fs::absolute(file).lexically_normal().parent_path(); }

/// None if the folder is not one of our runs, or its record is damaged.
std::optional<RunRecord> record_in(const fs::path& root) {
  try {
    return is_there(root / "run.json") ? std::optional(read_record(root)) : std::nullopt;
  } catch (const InputError&) {
    return std::nullopt;
  }
}

class FleetReader {
 public:
  void read(const fs::path& path) {
    std::error_code error;
    const auto status = fs::status(path, error);
    if (error) throw InputError(fmt::format("cannot read {}: {}", path.string(), error.message()));
    if (!fs::is_directory(status)) {
      guarded(path, [&] { read_file(path); });
    } else if (!read_folder(path, max_depth)) {
      builder_.add({Kind::empty, path.string(), "", "there is no results-summary.jsonl in it"});
    }
  }

  Fleet finish() { return builder_.finish(); }

 private:
  /// One file that cannot be read costs only its own nodes.
  void guarded(const fs::path& path, const std::function<void()>& reading) {
    try {
      reading();
    } catch (const UnreadableFile& error) {
      builder_.add({Kind::unreadable, path.string(), "", error.what()});
    }
  }

  /// Whether it held any run.
  bool read_folder(const fs::path& folder, int depth) {
    const bool is_ours = is_there(folder / "run.json");
    const auto record = record_in(folder);
    // A resumed run that was killed has the summary of its first try.
    const bool is_stale = record && record->state == RunState::running;
    for (const char* name : {"results-summary.jsonl", "results-summary.json"}) {
      if (is_stale || !is_there(folder / name)) continue;
      guarded(folder / name, [&] { read_file(folder / name); });
      return true;
    }
    if (record && record->is_fleet()) {
      read_fleet_events(folder, *record);
    } else if (is_ours) {
      read_events(folder);
    }
    if (is_ours || depth == 0) return is_ours;

    std::vector<fs::path> inner;
    std::error_code error;
    for (fs::directory_iterator entry(folder, error), end; !error && entry != end; entry.increment(error)) {
      if (std::error_code ignored; entry->is_directory(ignored)) inner.push_back(entry->path());
    }
    if (error) builder_.add({Kind::unreadable, folder.string(), "", error.message()});
    std::ranges::sort(inner);
    bool found = static_cast<bool>(error);
    for (const fs::path& path : inner) found = read_folder(path, depth - 1) || found;
    return found;
  }

  /// Of a run that was killed before it wrote its summary.
  void read_events(const fs::path& root) {
    try {
      const Run run = load_run(root);
      if (refuse_drill(run.record, root)) return;
      builder_.add(dump_json(merge_summary(with_disagreements(run.node).jobs)),
                   {run.record.node, root.string(), root, run.record.node_folder(root)});
      if (run.record.state != RunState::running) return;
      builder_.add({Kind::unreadable, root.string(), run.record.node, "the run was killed, or is still going"});
    } catch (const InputError& error) {
      builder_.add({Kind::unreadable, root.string(), "", error.what()});
    }
  }

  void read_fleet_events(const fs::path& root, const RunRecord& record) {
    std::set<std::string> read;
    for (std::size_t place = 0; place < record.nodes.size(); ++place) {
      const std::string& name = record.nodes[place];
      try {
        const ComparedResults node = with_disagreements(load_node(root, record, place).run.node);
        if (!has_results(node)) continue;
        builder_.add(dump_json(merge_summary(node.jobs)),
                     {name, root.string(), root, node_folder(root, record, place)});
        if (record.state == RunState::running && !std::ranges::all_of(node.jobs, &JobResult::finished)) {
          builder_.add({Kind::unreadable, root.string(), name, "it had not finished"});
        }
      } catch (const InputError& error) {
        builder_.add({Kind::unreadable, root.string(), name, error.what()});
      }
      read.insert(name);
    }
    add_absent(root, record, read);
    if (record.state != RunState::running) return;
    builder_.add({Kind::unreadable, root.string(), "", "the run was killed, or is still going"});
  }

  /// A summary has no line for a node that was never reached, and a short one for a node that was lost.
  void add_absent(const fs::path& root, const RunRecord& record, const std::set<std::string>& read) {
    for (std::size_t place = 0; place < record.nodes.size(); ++place) {
      const std::string& name = record.nodes[place];
      try {
        const NodeRecord own = read_node_record(node_folder(root, record, place));
        if (own.absence) {
          builder_.add({Kind::absent, root.string(), name, absence_text(*own.absence)});
        } else if (!read.contains(name) && !jobs_in(own.rounds).empty()) {
          builder_.add({Kind::absent, root.string(), name, "it has no results"});
        }
      } catch (const InputError& error) {
        builder_.add({Kind::unreadable, root.string(), name, error.what()});
      }
    }
  }

  bool refuse_drill(const RunRecord& record, const fs::path& place) {
    if (!record.is_drill()) return false;
    builder_.add({Kind::unreadable, place.string(), record.node, "it is from a drill, whose faults are planted"});
    return true;
  }

  void read_file(const fs::path& path) {
    const fs::path folder = folder_of(path);
    const bool is_summary = path.filename().string().starts_with("results-summary.json");
    const auto record = is_summary ? record_in(folder) : std::nullopt;
    if (record && refuse_drill(*record, path)) return;

    UserLines lines(path, max_result_bytes);
    bool is_empty = true;
    std::size_t unreadable_lines = 0;
    std::set<std::string> read;
    while (const auto line = lines.next()) {
      if (trim(*line).empty()) continue;
      if (std::exchange(is_empty, false) && trim(*line) == "{") {
        read_one_node(lines, path, record);
        return;
      }
      FleetNode* node = builder_.add(*line, {.place = fmt::format("{}:{}", path.string(), lines.number())});
      if (node == nullptr && ++unreadable_lines > max_unreadable_lines) {
        throw UnreadableFile(
            fmt::format("more than {} lines are no results, so the rest was not read", max_unreadable_lines));
      }
      if (node == nullptr || !is_summary) continue;
      read.insert(node->name);
      // A name from a file must not lead out of the run's folder.
      const bool is_plain_name = node->name.find('/') == std::string::npos && node->name != "..";
      if (is_plain_name && is_there(folder / "nodes" / node->name)) node->folder = folder / "nodes" / node->name;
      if (record || !node->folder.empty()) node->run = folder;
    }
    if (record && record->is_fleet()) {
      add_absent(path.has_parent_path() ? path.parent_path() : ".", *record, read);
    } else if (is_empty) {
      builder_.add({Kind::empty, path.string() + ":1", record ? record->node : "", "the file is empty"});
    }
  }

  /// The indented results-summary.json of `exec`, or of one node of a run, which is named by its folder.
  void read_one_node(UserLines& lines, const fs::path& path, const std::optional<RunRecord>& record) {
    const std::string place = fmt::format("{}:{}", path.string(), lines.number());
    std::string json = "{";
    for (auto line = lines.next(); line && json.size() <= max_result_bytes; line = lines.next()) json += *line;
    const fs::path folder = folder_of(path);
    const bool is_in_run = folder.parent_path().filename() == "nodes";
    const fs::path run = is_in_run ? folder.parent_path().parent_path() : folder;
    if (const auto outer = is_in_run ? record_in(run) : std::nullopt; outer && refuse_drill(*outer, path)) return;
    builder_.add(json, {record ? record->node : folder.filename().string(), place, run, folder});
  }

  FleetBuilder builder_;
};

}  // namespace

bool has_results(const NodeResults& node) {
  return std::ranges::any_of(node.jobs, [](const JobResult& result) { return result.launched || result.closed; });
}

std::string absence_text(const Absence& absence) {
  return fmt::format("it did not take part to the end ({}){}{}", to_string(absence.kind),
                     absence.cause.empty() ? "" : ": ", printable(absence.cause));
}

std::string FleetProblem::text() const {
  return fmt::format("{}: {}{}", place, node.empty() ? "" : fmt::format("node '{}': ", printable(node)), cause);
}

Fleet read_fleet(const std::vector<fs::path>& paths) {
  FleetReader reader;
  for (const fs::path& path : paths) reader.read(path);
  Fleet fleet = reader.finish();
  if (!fleet.nodes.empty()) return fleet;
  if (fleet.problems.empty()) throw InputError("no results were named");
  const std::size_t others = fleet.problems.size() - 1;
  throw InputError(fleet.problems.front().text() + (others > 0 ? fmt::format(" (and {} more)", others) : ""));
}

}  // namespace gpuvet::results
