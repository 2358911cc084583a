#include "suite/entries.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <limits>
#include <set>

#include "base/text.hpp"
#include "base/units.hpp"
#include "protocol/parameters.hpp"
#include "suite/fields.hpp"
#include "suite/matrix.hpp"
#include "suite/modes.hpp"
#include "suite/selection.hpp"

namespace gpuvet::suite {
namespace {

constexpr std::size_t max_jobs = 10'000;
/// Each job has its own copy.
constexpr std::size_t max_parameter_bytes = 32 * mib;
constexpr double shortest_timeout_s = 0.001;
constexpr double year_s = 365.0 * 24 * 3600;

void require_folder_name(const Node& entry) {
  const std::string& key = entry.key;
  const auto refuse = [&](std::string_view rule) {
    fail_at(entry.key_place, fmt::format("the key '{}' names a folder, so it {}", printable(key, 80), rule));
  };
  if (key.size() > max_key_bytes) refuse(fmt::format("cannot be longer than {} bytes", max_key_bytes));
  if (key.empty() || key == "." || key == "..") refuse("cannot be empty, '.' or '..'");
  if (key.find('/') != std::string::npos) refuse("cannot hold '/'");
  if (printable(key) != key) refuse("cannot hold control characters");
}

Where where_of(const Node& field) {
  const std::vector<std::string> names{"anywhere", "gpu", "gpus", "infiniband", "nodes"};
  const auto found = std::ranges::find(names, text_of(field));
  if (found == names.end()) fail_at(field.place, unknown_name("value of 'where'", field.text, names));
  return static_cast<Where>(found - names.begin());
}

/// All that the combinations of an entry share, bar its benchmark and parameters.
Entry read_launch(const Node& node, Problems& problems) {
  Entry entry{.key = node.key};
  read_field(node, "modes", problems, [&](const Node& field) { entry.modes = read_modes(field, node.key, problems); });
  read_field(node, "timeout", problems, [&](const Node& field) {
    entry.timeout_s = number_of(field, "a number of seconds, above 0 and at most a year", shortest_timeout_s, year_s);
  });
  read_field(node, "where", problems, [&](const Node& field) {
    for (const Node& item : items_of(field)) entry.where.push_back(where_of(item));
  });
  read_field(node, "gpu_memory", problems, [&](const Node& field) {
    entry.gpu_memory_gib =
        number_of(field, "a number of GiB that is not negative", 0, std::numeric_limits<double>::max());
  });
  read_field(node, "optional", problems, [&](const Node& field) { entry.is_optional = boolean_of(field); });
  read_field(node, "skip", problems, [&](const Node& field) {
    if (field.boolean()) fail_type(field, "the reason why the entry is skipped");
    entry.skip = text_of(field);
  });
  read_field(node, "weight", problems, [&](const Node& field) {
    entry.weight = number_of(field, "a number that is not negative", 0, std::numeric_limits<double>::max());
  });
  return entry;
}

std::vector<Setting> read_parameters(const Node& entry, const BenchmarkSpec& benchmark, Problems& problems) {
  std::vector<Setting> settings;
  const Node* matrix = entry.given("matrix");
  read_field(entry, "parameters", problems, [&](const Node& parameters) {
    for (const Node& member : members_of(parameters)) {
      problems.attempt([&] {
        const ParameterSpec& parameter = parameter_named_by(member, benchmark, entry.key);
        if (matrix == nullptr || matrix->given(member.key) == nullptr) {
          settings.push_back(read_setting(parameter, member, entry.key, problems));
        } else if (!member.is_null()) {
          problems.warn(member.key_place, fmt::format("{}: the matrix replaces this '{}'", entry.key, member.key));
        }
      });
    }
  });
  return settings;
}

void apply_settings(Entry& entry, const std::vector<Setting>& settings) {
  for (const Setting& setting : settings) {
    if (!setting.value) continue;
    entry.parameters[setting.parameter] = *setting.value;
    entry.given.insert(setting.parameter);
    if (!setting.names_devices) continue;
    // A JSON scalar iterates as a list of itself.
    for (const Json& device : *setting.value) {
      entry.devices.push_back({setting.parameter, device.get<std::string>(), setting.place});
    }
  }
}

std::size_t count_jobs(const Entry& entry) {
  std::size_t jobs = 0;
  for (const Mode& mode : entry.modes) {
    const int last = mode.proc_num.value_or(1);
    for (int count = std::min(last, mode.first_count.value_or(last)); count <= last; ++count) {
      jobs += static_cast<std::size_t>(count);
    }
  }
  return std::max<std::size_t>(jobs, 1);
}

/// The group as one of its models sees it: without the parameters that only others take. One that none takes stays, to
/// be refused.
Node group_for(const BenchmarkSpec& model, Node group, const std::vector<const BenchmarkSpec*>& models,
               Problems& problems) {
  for (const char* field : {"parameters", "matrix"}) {
    Node* mapping = group.find(field);
    if (mapping == nullptr || !mapping->is_mapping()) continue;
    std::erase_if(mapping->children, [&](const Node& member) {
      if (model.find_parameter(member.key) != nullptr) return false;
      std::vector<std::string> lacking;
      for (const BenchmarkSpec* other : models) {
        if (other->find_parameter(member.key) == nullptr) lacking.push_back(other->name);
      }
      if (lacking.size() == models.size()) return false;
      problems.warn(member.key_place,
                    fmt::format("{}: '{}' is left out for {}, which {} no such parameter", group.key, member.key,
                                join(lacking, ", "), lacking.size() == 1 ? "has" : "have"));
      return true;
    });
  }
  return group;
}

class EntryReader {
 public:
  EntryReader(const std::vector<BenchmarkSpec>& catalogue, const std::vector<std::string>& keys, Problems& problems)
      : catalogue_(catalogue), taken_(keys.begin(), keys.end()), problems_(problems) {}

  void read(const Node& node, std::vector<Entry>& entries) {
    require_folder_name(node);
    std::vector<const BenchmarkSpec*> benchmarks;
    problems_.attempt([&] { benchmarks = benchmarks_of(node, catalogue_); });
    const Entry shared = read_launch(node, problems_);
    if (benchmarks.size() == 1) {
      expand(shared, node, *benchmarks.front(), taken_, entries);
      return;
    }
    // The models of a group have the same key for the same combination.
    const std::set<std::string> taken_before = taken_;
    for (const BenchmarkSpec* benchmark : benchmarks) {
      std::set<std::string> taken = taken_before;
      expand(shared, group_for(*benchmark, node, benchmarks, problems_), *benchmark, taken, entries);
      taken_.merge(taken);
    }
  }

 private:
  void expand(Entry shared, const Node& node, const BenchmarkSpec& benchmark, std::set<std::string>& taken,
              std::vector<Entry>& entries) {
    shared.benchmark = benchmark.name;
    shared.in_group = is_model_group(node.key);
    shared.type = benchmark.type;
    shared.needs_gpu = benchmark.needs_gpu;

    const std::size_t failures = problems_.failures();
    apply_settings(shared, read_parameters(node, benchmark, problems_));
    std::vector<Combination> combinations(1);
    read_field(node, "matrix", problems_,
               [&](const Node& matrix) { combinations = read_matrix(matrix, benchmark, node.key, problems_); });
    // A required parameter with a bad value is not also missing.
    if (problems_.failures() > failures) return;

    jobs_ += combinations.size() * count_jobs(shared);
    if (jobs_ > max_jobs) fail_at(node.key_place, fmt::format("the suite has more than {} jobs", max_jobs));
    for (const Combination& combination : combinations) {
      shared.key = combination_key(node.key, combination, taken);
      entries.push_back(combine(shared, combination, benchmark, node));
      parameter_bytes_ += dump_json(entries.back().parameters).size() * count_jobs(shared);
      if (parameter_bytes_ > max_parameter_bytes) {
        fail_at(node.key_place,
                fmt::format("the parameters of all jobs have more than {} MiB of text", max_parameter_bytes / mib));
      }
    }
  }

  static Entry combine(Entry entry, const Combination& combination, const BenchmarkSpec& benchmark, const Node& node) {
    apply_settings(entry, combination);
    try {
      entry.parameters = with_defaults(benchmark, entry.parameters);
    } catch (const InputError& error) {
      fail_at(node.key_place, fmt::format("{}: {}", node.key, error.what()));
    }
    entry.joins_ranks = benchmark.launch == Launch::each_gpu_joined || entry.given.contains("distributed_impl");
    if (entry.modes.empty()) entry.modes = {default_mode(benchmark.launch, entry, node.key_place)};
    return entry;
  }

  const std::vector<BenchmarkSpec>& catalogue_;
  /// Disabled entries' keys too, so that enabling one renames no other.
  std::set<std::string> taken_;
  Problems& problems_;
  std::size_t jobs_ = 0;
  std::size_t parameter_bytes_ = 0;
};

}  // namespace

std::vector<Entry> read_entries(const Node& superbench, const std::vector<BenchmarkSpec>& catalogue,
                                Problems& problems) {
  const std::vector<const Node*> enabled = enabled_entries(superbench, catalogue, problems);
  if (enabled.empty()) return {};
  EntryReader reader(catalogue, superbench.find("benchmarks")->keys(), problems);
  std::vector<Entry> entries;
  for (const Node* node : enabled) problems.attempt([&] { reader.read(*node, entries); });
  return entries;
}

}  // namespace gpuvet::suite
