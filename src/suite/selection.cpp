#include "suite/selection.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "base/text.hpp"
#include "suite/fields.hpp"
#include "suite/suite.hpp"

namespace gpuvet::suite {
namespace {

std::string name_in(const std::string& key) { return key.substr(0, key.find(':')); }

/// Such as "pytorch-", or empty for `none`.
std::vector<std::string> framework_prefixes(const Node& entry) {
  const std::vector<std::string> known = {"none", "pytorch", "onnxruntime", "milabench"};
  std::vector<std::string> prefixes;
  if (const Node* frameworks = entry.given("frameworks")) {
    for (const Node& item : items_of(*frameworks)) {
      const std::string& name = text_of(item);
      if (std::ranges::find(known, name) == known.end()) fail_at(item.place, unknown_name("framework", name, known));
      prefixes.push_back(name == "none" ? "" : name + "-");
    }
  }
  if (prefixes.empty()) prefixes.emplace_back();
  return prefixes;
}

const BenchmarkSpec& registered(const std::string& name, const std::string& place,
                                const std::vector<BenchmarkSpec>& catalogue) {
  try {
    return find_benchmark(name, catalogue);
  } catch (const InputError& error) {
    fail_at(place, error.what());
  }
}

std::vector<const BenchmarkSpec*> models_of(const Node& entry, const std::vector<BenchmarkSpec>& catalogue) {
  const Node* models = entry.given("models");
  if (models == nullptr || items_of(*models).empty()) {
    fail_at(entry.key_place, fmt::format("{}: a model group needs 'models'", entry.key));
  }
  std::vector<const BenchmarkSpec*> found;
  for (const std::string& prefix : framework_prefixes(entry)) {
    for (const Node& model : items_of(*models)) {
      const BenchmarkSpec* benchmark = &registered(prefix + text_of(model), model.place, catalogue);
      if (std::ranges::find(found, benchmark) != found.end()) {
        fail_at(model.place,
                fmt::format("{}: {} is named twice; use 'run_count' to repeat it", entry.key, benchmark->name));
      }
      found.push_back(benchmark);
    }
  }
  return found;
}

/// None if `superbench.enable` is empty, which leaves the choice to each entry.
std::optional<std::set<std::string>> chosen_keys(const Node& superbench, const Node& benchmarks, Problems& problems) {
  const Node* enable = superbench.given("enable");
  if (enable == nullptr || !enable->boolean().value_or(true)) return std::nullopt;
  if (enable->children.empty() && enable->text.empty()) return std::nullopt;
  std::set<std::string> keys;
  for (const Node& item : items_of(*enable)) {
    problems.attempt([&] {
      if (!item.is_scalar() || item.boolean().has_value()) fail_type(item, "a key of 'benchmarks' or a list of them");
      if (benchmarks.find(text_of(item)) == nullptr) {
        fail_at(item.place, "superbench.enable: " + unknown_name("entry", item.text, benchmarks.keys()));
      }
      keys.insert(item.text);
    });
  }
  return keys;
}

void warn_if_it_could_not_run(const Node& entry, const std::vector<BenchmarkSpec>& catalogue, Problems& problems) {
  try {
    benchmarks_of(entry, catalogue);
  } catch (const InputError& error) {
    problems.warn_of(error, "(the entry is not enabled)");
  }
}

}  // namespace

std::vector<const Node*> enabled_entries(const Node& superbench, const std::vector<BenchmarkSpec>& catalogue,
                                         Problems& problems) {
  const Node* benchmarks = superbench.given("benchmarks");
  if (benchmarks == nullptr) return {};
  const std::vector<Node>& entries = members_of(*benchmarks);
  const std::optional<std::set<std::string>> chosen = chosen_keys(superbench, *benchmarks, problems);
  std::vector<const Node*> enabled;
  for (const Node& entry : entries) {
    problems.attempt([&] {
      warn_of_unknown_keys(entry,
                           {"enable", "timeout", "modes", "frameworks", "models", "parameters", "matrix", "weight",
                            "where", "gpu_memory", "optional", "skip", "group", "tags"},
                           problems);
      if (const Node* models = entry.given("models"); models != nullptr && !is_model_group(entry.key)) {
        problems.warn(models->key_place, fmt::format("{}: only a model group takes 'models'", entry.key));
      }
      const Node* enable = entry.given("enable");
      const bool enables_itself = enable != nullptr && boolean_of(*enable);
      if (chosen ? chosen->contains(entry.key) : enables_itself) {
        enabled.push_back(&entry);
      } else {
        warn_if_it_could_not_run(entry, catalogue, problems);
      }
    });
  }
  return enabled;
}

bool is_model_group(const std::string& key) {
  return name_in(key) == "model-benchmarks" || (key == name_in(key) && key.ends_with("_models"));
}

const BenchmarkSpec& find_benchmark(const std::string& name, const std::vector<BenchmarkSpec>& catalogue) {
  constexpr std::string_view framework = "pytorch-";
  // SuperBench's Azure configs have this key for small messages, though it knows no such benchmark.
  if (name == "nccl-lat") return find_benchmark("nccl-bw", catalogue);
  for (const std::string& full : {name, std::string(framework) + name}) {
    const auto found = std::ranges::find(catalogue, full, &BenchmarkSpec::name);
    if (found != catalogue.end()) return *found;
  }
  std::vector<std::string> names;
  for (const BenchmarkSpec& benchmark : catalogue) {
    names.push_back(benchmark.name);
    if (benchmark.name.starts_with(framework)) names.push_back(benchmark.name.substr(framework.size()));
  }
  throw InputError(unknown_name("benchmark", name, names));
}

std::vector<const BenchmarkSpec*> benchmarks_of(const Node& entry, const std::vector<BenchmarkSpec>& catalogue) {
  if (is_model_group(entry.key)) return models_of(entry, catalogue);
  const std::vector<std::string> prefixes = framework_prefixes(entry);
  const BenchmarkSpec& benchmark = registered(prefixes.front() + name_in(entry.key), entry.key_place, catalogue);
  if (prefixes.size() > 1) {
    fail_at(entry.key_place, fmt::format("{}: only a model group runs more than one framework", entry.key));
  }
  return {&benchmark};
}

}  // namespace gpuvet::suite
