#include "suite/milabench/nodes.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/environment.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "suite/references.hpp"
#include "suite/yaml.hpp"

namespace gpuvet::milabench {
namespace {

std::string_view why_ignored(const std::string& key) {
  struct Reason {
    std::string_view text;
    std::vector<std::string_view> keys;
  };
  static const std::vector<Reason> reasons{
      {"the data is synthetic, and there is no loader",
       {"--num-workers", "--workers", "--data", "--synthetic-data", "--fixed-batch", "--loader", "cpu", "cpus_per_gpu",
        "data", "dataset_name", "dataset_config_name", "dataset_rev", "validation_split_percentage"}},
      {"nothing is installed or prepared", {"definition", "dirs", "install_variant", "pip", "base", "use_uv"}},
      {"the benchmark's name decides that", {"--model", "inherits", "use_deepspeed"}},
      {"each step updates the weights", {"gradient_accumulation_steps"}},
      {"a run lasts until its rate is steady; set num_warmup, num_steps or duration under 'parameters'",
       {"--epochs", "skip", "interval"}},
      {"gpuvet reads the GPUs itself", {"gpu_poll", "count"}},
      {"gpuvet gives a container the GPUs, the network and its own copy", {"args"}},
      {"give the suite's entries a 'matrix', or run it once for each value", {"multirun"}},
      {"gpuvet records no observations", {"save"}}};
  for (const Reason& reason : reasons) {
    if (std::ranges::count(reason.keys, key) > 0) return reason.text;
  }
  return {};
}

}  // namespace

Node word_at(std::string text, const std::string& place) { return {.text = std::move(text), .place = place}; }

Node text_at(std::string text, const std::string& place) {
  return {.text = std::move(text), .plain = false, .place = place};
}

Node list_at(std::vector<Node> items, const std::string& place) {
  return {.kind = Node::Kind::list, .place = place, .children = std::move(items)};
}

Node mapping_at(const std::string& place) { return {.kind = Node::Kind::mapping, .place = place}; }

Node& put(Node& mapping, const std::string& key, Node value) {
  value.key = key;
  if (value.key_place.empty()) value.key_place = value.place;
  return mapping.set(std::move(value));
}

Node& mapping_in(Node& mapping, const std::string& key, const std::string& place) {
  Node* member = mapping.find(key);
  if (member == nullptr || member->is_null()) return put(mapping, key, mapping_at(place));
  suite::members_of(*member);
  return *member;
}

void erase_member(Node& mapping, std::string_view key) {
  std::erase_if(mapping.children, [&](const Node& member) { return member.key == key; });
}

Node unresolved(Node value) {
  if (value.shell_variable.empty()) value.text = suite::escape_references(value.text);
  for (Node& child : value.children) child = unresolved(std::move(child));
  return value;
}

Json json_of(const Node& value) {
  if (value.is_null()) return nullptr;
  if (value.is_scalar()) {
    if (const auto boolean = value.boolean()) return *boolean;
    const Json number = value.plain ? parse_json(value.text).value_or(Json()) : Json();
    return number.is_number() ? number : Json(value.text);
  }
  Json collection = value.is_list() ? Json::array() : Json::object();
  for (const Node& child : value.children) {
    (value.is_list() ? collection.emplace_back() : collection[child.key]) = json_of(child);
  }
  return collection;
}

std::int64_t count_of(const Node& value, std::int64_t most) {
  const std::string expected = fmt::format("a whole number from 1 to {}", most);
  const double number = suite::number_of(value, expected, 1, static_cast<double>(most));
  if (number != std::floor(number)) suite::fail_type(value, expected);
  return static_cast<std::int64_t>(number);
}

std::span<const Node> list_of(const Node& value) {
  const Node* appended = value.children.size() == 1 ? value.find("append") : nullptr;
  return suite::items_of(appended != nullptr ? *appended : value);
}

Node read_yaml_file(const fs::path& path, Problems& problems) {
  const auto place_of_line = [&](int line) { return fmt::format("{}:{}", path.string(), line); };
  return suite::read_yaml(read_user_text(path, 4 * mib), place_of_line, problems);
}

fs::path path_of(const Node& value) {
  const std::string& text = suite::text_of(value);
  const auto home = text.starts_with("~/") ? environment_variable("HOME") : std::nullopt;
  return home ? *home + text.substr(1) : text;
}

void warn_of_ignored(const Node& member, Problems& problems) {
  const std::string_view reason = why_ignored(member.key);
  problems.warn(member.key_place, fmt::format("'{}' has no meaning here, and is ignored{}{}", member.key,
                                              reason.empty() ? "" : ": ", reason));
}

}  // namespace gpuvet::milabench
