#include "judge/compare/settings.hpp"

#include <fmt/format.h>

#include <set>

#include "base/text.hpp"
#include "base/units.hpp"
#include "suite/yaml.hpp"

namespace gpuvet::compare {
namespace {

std::string text_of(const Json& value) {
  if (value.is_string()) return value.get<std::string>();
  if (!value.is_array()) return dump_json(value);
  std::vector<std::string> words;
  for (const Json& item : value) words.push_back(text_of(item));
  return join(words, " ");
}

std::string text_of(const suite::Node& node) {
  std::vector<std::string> words;
  words.reserve(node.children.size());
  for (const suite::Node& child : node.children) {
    words.push_back(node.is_mapping() ? child.key + '=' + text_of(child) : text_of(child));
  }
  return node.is_scalar() ? node.text : join(words, " ");
}

Settings read_config(const fs::path& path) {
  suite::Problems tolerated;
  const suite::Node root = suite::read_yaml(
      read_user_text(path, 4 * mib), [&](int line) { return fmt::format("{}:{}", path.string(), line); }, tolerated);
  const suite::Node* superbench = root.given("superbench");
  const suite::Node* benchmarks = superbench == nullptr ? nullptr : superbench->given("benchmarks");
  Settings settings;
  if (benchmarks == nullptr) return settings;
  for (const suite::Node& entry : benchmarks->children) {
    const suite::Node* parameters = entry.given("parameters");
    if (parameters == nullptr) continue;
    for (const suite::Node& parameter : parameters->children) {
      settings[fmt::format("{} --{}", entry.key, parameter.key)] = text_of(parameter);
    }
  }
  return settings;
}

}  // namespace

void add_own_settings(const results::Run& run, Settings& settings) {
  const auto set = [&](const std::string& name, const std::string& value) {
    if (!value.empty()) settings[name] = value;
  };
  const machine::Inventory& inventory = run.node.inventory;
  set("gpuvet", run.record.version);
  set("kernel", inventory.host.kernel);
  set("usable_cpus", std::to_string(inventory.host.usable_cpus));
  for (const auto& [soname, version] : inventory.libraries) set(soname, version);
  for (std::size_t slot = 0; slot < inventory.gpus.size(); ++slot) {
    set(fmt::format("vbios:{}", slot), inventory.gpus[slot].vbios);
  }

  // A key's jobs may differ, as its modes do.
  std::map<std::string, std::set<std::string>> given;
  std::map<std::string, int> counts;
  for (const results::JobResult& result : run.node.jobs) {
    const PlannedJob& job = result.job;
    ++counts[job.key];
    for (const auto& [name, value] : job.parameters.items()) {
      if (!value.is_null()) given[fmt::format("{} --{}", job.key, name)].insert(text_of(value));
    }
    for (const auto& [name, value] : job.environment) given[fmt::format("{} ${}", job.key, name)].insert(value);
    if (!job.prefix.empty()) given[job.key + " prefix"].insert(job.prefix);
  }
  for (const auto& [name, values] : given) set(name, join({values.begin(), values.end()}, " | "));
  for (const auto& [key, count] : counts) set(key + " processes", std::to_string(count));
}

void SuperBenchConfigs::add_settings(const fs::path& run, Settings& settings) {
  if (run.empty()) return;
  const auto [config, is_new] = by_run_.try_emplace(run);
  const fs::path path = run / "sb.config.yaml";
  if (std::error_code ignored; is_new && fs::exists(path, ignored)) config->second = read_config(path);
  settings.insert(config->second.begin(), config->second.end());
}

}  // namespace gpuvet::compare
