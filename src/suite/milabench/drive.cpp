#include "suite/milabench/drive.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/json_integer.hpp"
#include "base/text.hpp"
#include "results/scoring.hpp"
#include "suite/config.hpp"
#include "suite/milabench/choice.hpp"
#include "suite/milabench/cluster.hpp"
#include "suite/milabench/overrides.hpp"
#include "suite/milabench/placing.hpp"
#include "suite/milabench/sizer.hpp"
#include "suite/milabench/system_file.hpp"
#include "suite/milabench/work.hpp"
#include "suite/overrides.hpp"
#include "suite/references.hpp"
#include "suite/selection.hpp"

namespace gpuvet::milabench {
namespace {

/// A reference in them names one of the entry's own keys.
Node resolved_settings(const Node& overrides, const Node& entry, Problems& problems) {
  Node settings = settings_for(overrides, entry.key);
  const std::size_t given = settings.children.size();
  if (given == 0) return settings;
  for (const auto& [key, value] : {std::pair{"name", unresolved(text_at(entry.key, entry.place))},
                                   {"num_machines", word_at(std::to_string(machines_of(entry)), entry.place)}}) {
    if (settings.find(key) == nullptr) put(settings, key, value);
  }
  settings = suite::resolve_references(settings, problems);
  settings.children.resize(given);
  return settings;
}

void warn_of_unread(Change& change, Problems& problems) {
  // The choice of entries has read these.
  for (const char* key : {"enabled", "group", "install_group", "tags"}) change.setting(key);
  for (const Node& member : change.settings.children) {
    if (change.seen.contains(member.key)) continue;
    const std::string nearest = nearest_name(member.key, {change.seen.begin(), change.seen.end()}).value_or("");
    constexpr std::size_t telling_letters = 5;
    if (nearest.starts_with(member.key.substr(0, telling_letters))) {
      problems.warn(member.key_place, unknown_name("key", member.key, {nearest}));
    } else {
      change.takes(member, false);
    }
  }
}

class Driver {
 public:
  Driver(const Options& options, const std::vector<BenchmarkSpec>& catalogue, Problems& problems)
      : options_(options),
        catalogue_(catalogue),
        problems_(problems),
        system_(options.system ? read_system_file(*options.system, problems) : mapping_at("")),
        sizer_(system_, problems),
        cluster_(problems) {
    cluster_.add_system(system_);
    if (!options.repeat) return;
    constexpr std::int64_t most_repeats = 1000;
    repeats_ = count_of({.text = *options.repeat, .place = "--repeat", .key = "N"}, most_repeats);
  }

  void drive(Node& root, DrivenSuite& driven) {
    // The suite's own faults are told when it is read.
    Problems told_later;
    const Node resolved = suite::resolve_references(root, told_later);
    const Node* superbench = resolved.given("superbench");
    const Node* benchmarks = superbench != nullptr ? superbench->given("benchmarks") : nullptr;
    if (benchmarks == nullptr || !benchmarks->is_mapping()) return;
    const std::vector<const Node*> enabled = suite::enabled_entries(*superbench, catalogue_, told_later);
    if (told_later.failures() > 0) return;

    const Node overrides = read_overrides(options_, *benchmarks, problems_);
    std::vector<Candidate> candidates;
    candidates.reserve(benchmarks->children.size());
    for (const Node& entry : benchmarks->children) {
      candidates.push_back(
          {&entry, resolved_settings(overrides, entry, problems_), std::ranges::count(enabled, &entry) > 0});
    }
    const std::vector<const Candidate*> chosen = choose(candidates, options_, problems_);

    Node all = mapping_at(root.place);
    Node& changes = mapping_in(all, "superbench", root.place);
    std::vector<Node> keys;
    for (const Candidate& candidate : candidates) {
      const bool is_chosen = std::ranges::count(chosen, &candidate) > 0;
      bool is_changed = is_chosen != candidate.was_enabled;
      if (is_chosen) {
        keys.push_back(text_at(candidate.entry->key, candidate.entry->key_place));
        problems_.attempt(
            [&] { is_changed = change_entry(candidate, mapping_in(changes, "benchmarks", root.place)) || is_changed; });
      }
      if (is_changed) driven.changed.push_back(candidate.entry->key);
    }
    put(changes, "enable", list_at(std::move(keys), root.place));
    suite::merge_override(root, unresolved(std::move(all)));
    fates_.tell(problems_);
    driven.cluster = cluster_.finish();
  }

 private:
  /// Gives whether its work or its weight is then another.
  bool change_entry(const Candidate& candidate, Node& changes) {
    const Node& entry = *candidate.entry;
    Change change{entry, *suite::benchmarks_of(entry, catalogue_).front(), candidate.settings, fates_};
    if (is_cpu_system(system_) && change.benchmark.find_parameter("no_gpu") != nullptr) {
      change.set_parameter("no_gpu", word_at("true", system_.place));
    }
    if (!change_work(change)) size_batch(change);
    const std::int64_t machines = change_launch(change);
    if (skip_if_incapable(change, machines)) {
      // Its nodes are not to be reached.
      for (const Node& member : change.settings.children) change.setting(member.key);
    } else {
      cluster_.add_entry(change, machines > 1);
    }
    change.setting("weight");
    if (const Node* weight = change.settings.find("weight")) {
      put(change.result, "weight", *weight);
      change.alters_work = true;
    }
    if (const Node* seconds = change.setting("max_duration")) put(change.result, "timeout", *seconds);
    repeat(change);
    pass_settings_to_script(change);
    warn_of_unread(change, problems_);
    if (!change.result.children.empty()) put(changes, entry.key, std::move(change.result));
    return change.alters_work;
  }

  void size_batch(Change& change) const {
    const ParameterSpec* spec = change.benchmark.find_parameter("batch_size");
    if (spec == nullptr || !results::is_milabench_workload(change.benchmark.name)) return;
    const Node* given = change.parameter("batch_size");
    constexpr std::int64_t largest = 1'000'000'000;
    const std::int64_t usual =
        given != nullptr ? count_of(*given, largest) : integer_named<std::int64_t>(spec->name, spec->default_value);
    if (auto batch = sizer_.batch_for(change.entry.key, usual, problems_)) {
      change.set_parameter("batch_size", *std::move(batch));
      change.alters_work = true;
    }
  }

  /// The repeats share a process, and so its timeout.
  void repeat(Change& change) const {
    if (repeats_ == 1) return;
    change.set_parameter("run_count", word_at(std::to_string(repeats_), "--repeat"));
    const Node* timeout = (change.result.find("timeout") != nullptr ? change.result : change.entry).given("timeout");
    if (const auto seconds = timeout != nullptr ? parse_number(suite::number_text_of(*timeout)) : std::nullopt) {
      put(change.result, "timeout",
          word_at(fmt::format("{}", *seconds * static_cast<double>(repeats_)), timeout->place));
    }
  }

  const Options& options_;
  const std::vector<BenchmarkSpec>& catalogue_;
  Problems& problems_;
  Node system_;
  Sizer sizer_;
  ClusterReader cluster_;
  Fates fates_;
  std::int64_t repeats_ = 1;
};

}  // namespace

DrivenSuite load_suite(const fs::path& path, const std::vector<std::string>& overrides, const Options& options,
                       const std::vector<BenchmarkSpec>& catalogue) {
  Problems problems;
  Node root = suite::read_suite_file(path, overrides, problems);
  DrivenSuite driven;
  if (options.are_given() || Sizer::is_in_environment()) {
    problems.attempt([&] { Driver(options, catalogue, problems).drive(root, driven); });
  }
  driven.suite = suite::read_config(root, catalogue, problems);
  return driven;
}

}  // namespace gpuvet::milabench
