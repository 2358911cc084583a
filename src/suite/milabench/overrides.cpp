#include "suite/milabench/overrides.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <system_error>

#include "base/text.hpp"
#include "base/units.hpp"
#include "suite/milabench/family.hpp"
#include "suite/yaml.hpp"

namespace gpuvet::milabench {
namespace {

constexpr std::string_view delete_tag = "!delete";

/// A key that is removed has its default again, as one that is null has.
void apply_deletions(Node& node) {
  if (node.tag == delete_tag) node.assign({.place = node.place});
  if (!node.tag.empty()) fail_at(node.place, fmt::format("the YAML tag '{}' is not supported", node.tag));
  for (Node& child : node.children) apply_deletions(child);
}

void lay_over(Node& earlier, const Node& later) {
  if (earlier.is_list() && later.children.size() == 1 && later.find("append") != nullptr) {
    std::ranges::copy(list_of(later), std::back_inserter(earlier.children));
  } else if (earlier.is_mapping() && later.is_mapping()) {
    for (const Node& member : later.children) {
      Node* old = earlier.find(member.key);
      lay_over(old != nullptr ? *old : earlier.set({.key = member.key, .key_place = member.key_place}), member);
    }
  } else {
    earlier.assign(later);
  }
}

/// The kind `inventory` keeps tags.
Node read_tagged(std::string text, suite::PlaceOfLine place_of_line, Problems& problems) {
  return suite::read_yaml(std::move(text), std::move(place_of_line), problems, suite::YamlKind::inventory);
}

Node read_dotted(const std::string& text, const std::string& place, const Node& benchmarks, Problems& problems) {
  const std::size_t equals = text.find('=');
  const std::string_view path = std::string_view(text).substr(0, equals);
  const std::string_view entry = suite::first_key(benchmarks, path);
  std::vector<std::string> keys{std::string(entry)};
  if (entry.size() < path.size())
    std::ranges::move(split(path.substr(entry.size() + 1), '.'), std::back_inserter(keys));
  constexpr std::size_t most_keys = 16;
  if (keys.size() > most_keys || std::ranges::count(keys, "") > 0) {
    fail_at(place, "an override is entry.key=value, such as resnet50.argv.--batch-size=32");
  }
  Node node = read_tagged(text.substr(equals + 1), [&](int) { return std::string(place); }, problems);
  for (; !keys.empty(); keys.pop_back()) {
    Node mapping = mapping_at(place);
    put(mapping, keys.back(), std::move(node));
    node = std::move(mapping);
  }
  return node;
}

bool is_dotted(const std::string& text) {
  const std::size_t equals = text.find('=');
  return equals != std::string::npos && text.find_first_of(" \t\r\n{\"'") > equals;
}

Node read_override(const std::string& text, const std::string& name, const Node& benchmarks, Problems& problems) {
  std::error_code unknown;
  const bool is_file = fs::is_regular_file(text, unknown);
  if (!is_file && is_dotted(text)) return read_dotted(text, "--override " + printable(text, 200), benchmarks, problems);
  const auto place_of_line = [&](int line) { return fmt::format("{}:{}", is_file ? text : name, line); };
  Node document = read_tagged(is_file ? read_user_text(text, 4 * mib) : text, place_of_line, problems);
  if (!document.is_mapping()) {
    fail_at(document.place,
            "an override is entry.key=value, a YAML mapping of entries or a file with one, and this is " +
                suite::describe(document));
  }
  return document;
}

void add_document(Node& all, Node document, const Node& benchmarks) {
  std::vector<std::string> names = benchmarks.keys();
  for (const std::string& key : benchmarks.keys()) {
    for (const Ancestor& ancestor : ancestors_of(key)) names.push_back(ancestor.name);
  }
  names.emplace_back("*");
  for (Node& entry : document.children) {
    if (std::ranges::count(names, entry.key) == 0) fail_at(entry.key_place, unknown_name("entry", entry.key, names));
    if (entry.tag == delete_tag) {
      entry.assign(mapping_at(entry.place));
      put(entry, "enabled", word_at("false", entry.place));
    }
    apply_deletions(entry);
    suite::members_of(entry);
  }
  std::erase_if(document.children, [](const Node& entry) { return entry.is_null(); });
  lay_over(all, document);
}

void warn_of_uninherited(const Node& overrides, const Node& benchmarks, Problems& problems) {
  for (const Node& entry : overrides.children) {
    if (entry.key == "*" || benchmarks.find(entry.key) != nullptr) continue;
    std::vector<Node> inherited;
    for (const std::string& key : benchmarks.keys()) {
      for (const Ancestor& ancestor : ancestors_of(key)) {
        if (ancestor.name == entry.key) inherited.push_back(inherited_from(ancestor, entry));
      }
    }
    const auto warn_unless = [&](const Node& member, const auto& is_in) {
      if (std::ranges::any_of(inherited, is_in)) return;
      problems.warn(member.key_place, fmt::format("'{}' has no effect on {}, since each entry sets its own; give it "
                                                  "to the entries, or to '*'",
                                                  member.key, entry.key));
    };
    for (const Node& member : entry.children) {
      warn_unless(member, [&](const Node& kept) { return kept.find(member.key) != nullptr; });
      if (member.key != "argv" || !member.is_mapping()) continue;
      for (const Node& option : member.children) {
        warn_unless(option, [&](const Node& kept) { return kept.find("argv")->find(option.key) != nullptr; });
      }
    }
  }
}

}  // namespace

Node read_overrides(const Options& options, const Node& benchmarks, Problems& problems) {
  Node all = mapping_at("--override");
  for (std::size_t index = 0; index < options.overrides.size(); ++index) {
    const std::string name = options.overrides.size() == 1 ? "--override" : fmt::format("--override #{}", index + 1);
    problems.attempt(
        [&] { add_document(all, read_override(options.overrides[index], name, benchmarks, problems), benchmarks); });
  }
  for (const std::string& item : split(options.capabilities.value_or(""), ',')) {
    if (trim(item).empty()) continue;
    const std::string place = "--capabilities " + printable(trim(item), 200);
    const std::string assignment = fmt::format("*.capabilities.{}", trim(item));
    problems.attempt([&] {
      if (!is_dotted(assignment)) fail_at(place, "a capability is name=value, such as nodes=2");
      add_document(all, read_dotted(assignment, place, benchmarks, problems), benchmarks);
    });
  }
  warn_of_uninherited(all, benchmarks, problems);
  return all;
}

Node settings_for(const Node& overrides, const std::string& key) {
  Node settings = mapping_at(overrides.place);
  for (const Ancestor& ancestor : ancestors_of(key)) {
    if (const Node* layer = overrides.find(ancestor.name)) lay_over(settings, inherited_from(ancestor, *layer));
  }
  for (const std::string& name : {key, std::string("*")}) {
    if (const Node* layer = overrides.find(name)) lay_over(settings, *layer);
  }
  return settings;
}

}  // namespace gpuvet::milabench
