#include "judge/score/weights.hpp"

#include <fmt/format.h>

#include "base/error.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "suite/yaml.hpp"

namespace gpuvet::score {
namespace {

using suite::Node;

/// Of includes and of parents. More can only be a loop.
constexpr int max_depth = 32;
constexpr int max_files = 256;

/// The keys of an entry that bear on the score, as the layers so far have set them.
struct Settings {
  std::optional<double> weight;
  std::optional<bool> enabled;
  std::optional<Node> parent;

  void take(const Settings& later) {
    if (later.weight) weight = later.weight;
    if (later.enabled) enabled = later.enabled;
    if (later.parent) parent = later.parent;
  }
};

using Entries = std::map<std::string, Settings>;

[[noreturn]] void refuse(const Node& node, std::string_view cause) {
  throw InputError(fmt::format("{}: {}", node.place, cause));
}

Settings settings_of(const Node& entry) {
  if (entry.is_list()) refuse(entry, printable(entry.key) + " must be a mapping or a weight");
  Settings settings;
  if (const Node* weight = entry.is_scalar() ? &entry : entry.given("weight"); weight && !weight->is_null()) {
    settings.weight = parse_number(weight->text);
    if (settings.weight.value_or(-1) < 0) refuse(*weight, "a weight must be a number that is not negative");
  }
  if (const Node* enabled = entry.given("enabled")) {
    settings.enabled = enabled->boolean();
    if (!settings.enabled) refuse(*enabled, "'enabled' must be true or false, without quotes");
  }
  if (const Node* parent = entry.given("inherits")) settings.parent = *parent;
  return settings;
}

void read_layer(const fs::path& path, Entries& entries, int& files) {
  if (++files > max_files) throw InputError(path.string() + ": the files include one another");
  suite::Problems problems;
  const Node root = suite::read_yaml(
      read_user_text(path, 4 * mib), [&](auto line) { return fmt::format("{}:{}", path.string(), line); }, problems);
  if (problems.failures() > 0) throw InputError(problems.report());
  if (!root.is_mapping()) throw InputError(path.string() + ": it must map benchmarks' names to their settings");
  if (const Node* include = root.given("include")) {
    for (const Node& name : include->is_list() ? include->children : std::vector{*include}) {
      read_layer(path.parent_path() / name.text, entries, files);
    }
  }
  for (const Node& entry : root.children) {
    if (entry.key != "include") entries[entry.key].take(settings_of(entry));
  }
}

Settings resolved(const Settings& own, const Entries& entries, int depth) {
  if (!own.parent) return own;
  if (depth > max_depth) refuse(*own.parent, "the entries inherit from one another");
  const auto parent = entries.find(own.parent->text);
  if (parent == entries.end()) refuse(*own.parent, fmt::format("there is no entry '{}'", printable(own.parent->text)));
  Settings settings = resolved(parent->second, entries, depth + 1);
  settings.take(own);
  return settings;
}

}  // namespace

Weights read_weights(const fs::path& path) {
  Entries entries{{"_defaults", {}}, {"*", {}}};
  int files = 0;
  read_layer(path, entries, files);
  Weights weights;
  for (const auto& [name, own] : entries) {
    if (name.starts_with('_') || name == "*") continue;
    Settings settings = resolved(own, entries, 0);
    settings.take(entries.at("*"));
    weights[name] = {.weight = settings.weight, .enabled = settings.enabled.value_or(true)};
  }
  if (weights.empty()) throw InputError(path.string() + ": it names no benchmark");
  return weights;
}

}  // namespace gpuvet::score
