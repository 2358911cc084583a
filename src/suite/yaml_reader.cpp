#include <fmt/format.h>

#include <map>

#include "base/text.hpp"
#include "suite/yaml.hpp"

namespace gpuvet::suite {
namespace {

using Type = YamlEvent::Type;

// Keys are searched one by one.
constexpr std::size_t max_keys = 2000;

void apply_tag(Node& node, std::string_view tag) {
  if (tag.empty()) return;
  constexpr std::string_view standard = "tag:yaml.org,2002:";
  const std::string_view name = tag.starts_with(standard) ? tag.substr(standard.size()) : tag;
  if (name == "str" || name == "!") {
    node.plain = false;
  } else if (name == "int" || name == "float" || name == "bool" || name == "null" || name == "merge") {
    node.plain = true;
  } else if (name != "map" && name != "seq") {
    fail_at(node.place, fmt::format("the YAML tag '{}' is not supported; quote a value that starts with '!'", tag));
  }
}

void add_member(Node& mapping, Node member) {
  const Node& added = mapping.set(std::move(member));
  if (mapping.children.size() > max_keys) {
    fail_at(added.key_place, fmt::format("a mapping has more than {} keys", max_keys));
  }
}

class TreeBuilder {
 public:
  TreeBuilder(YamlEvents& events, Problems& problems) : events_(events), problems_(problems) {}

  Node value(const YamlEvent& event, int depth) {
    if (event.type == Type::alias) return copy_of_anchor(event, depth);
    Node node{.text = event.text, .plain = event.plain, .place = event.place};
    limit_.count(node, depth, node.place);
    apply_tag(node, event.tag);
    if (node.text.find('\0') != std::string::npos) fail_at(node.place, "a value holds a NUL character");
    if (event.type == Type::list) read_items(node, depth);
    if (event.type == Type::mapping) read_members(node, depth);
    if (!event.anchor.empty()) {
      anchor_limit_.count_tree(node, depth, node.place);
      anchors_[event.anchor] = node;
    }
    return node;
  }

 private:
  Node copy_of_anchor(const YamlEvent& alias, int depth) {
    const auto found = anchors_.find(alias.text);
    if (found != anchors_.end()) {
      limit_.count_tree(found->second, depth, alias.place);
      return found->second;
    }
    problems_.attempt([&] {
      std::vector<std::string> names;
      names.reserve(anchors_.size());
      for (const auto& anchor : anchors_) names.push_back(anchor.first);
      const std::optional<std::string> nearest = nearest_name(alias.text, names);
      fail_at(alias.place, fmt::format("the alias '*{0}' has no anchor '&{0}' before it{1}", alias.text,
                                       nearest ? fmt::format("; did you mean '*{}'?", *nearest) : ""));
    });
    Node null{.place = alias.place};
    limit_.count(null, depth, alias.place);
    return null;
  }

  void read_items(Node& list, int depth) {
    list.kind = Node::Kind::list;
    for (YamlEvent item = events_.next(); item.type != Type::collection_end; item = events_.next()) {
      list.children.push_back(value(item, depth + 1));
    }
  }

  void read_members(Node& mapping, int depth) {
    mapping.kind = Node::Kind::mapping;
    Node own{.kind = Node::Kind::mapping};
    for (YamlEvent event = events_.next(); event.type != Type::collection_end; event = events_.next()) {
      const Node key = value(event, depth + 1);
      if (!key.is_scalar()) fail_at(event.place, "a key must be a single value, not a list or a mapping");
      Node member = value(events_.next(), depth + 1);
      member.key = key.text;
      member.key_place = event.place;
      if (key.plain && key.text == "<<") {
        merge(mapping, member);
      } else if (const Node* first = own.find(key.text)) {
        problems_.error(event.place,
                        fmt::format("the key '{}' is given twice; first at {}", key.text, first->key_place));
      } else {
        add_member(own, std::move(member));
      }
    }
    for (Node& member : own.children) add_member(mapping, std::move(member));
  }

  /// Within one `<<` the first mapping wins; of two `<<`, the second does, as in SuperBench's parser.
  void merge(Node& mapping, const Node& sources) {
    Node merged{.kind = Node::Kind::mapping};
    const auto take = [&](const Node& source) {
      if (!source.is_mapping() && !source.is_null()) {
        problems_.error(sources.key_place, "'<<' takes a mapping or a list of mappings, such as *name or [*a, *b]");
        return;
      }
      for (const Node& member : source.children) {
        if (merged.find(member.key) == nullptr) add_member(merged, member);
      }
    };
    if (sources.is_list()) {
      for (const Node& source : sources.children) take(source);
    } else {
      take(sources);
    }
    for (Node& member : merged.children) add_member(mapping, std::move(member));
  }

  YamlEvents& events_;
  Problems& problems_;
  std::map<std::string, Node> anchors_;
  SizeLimit limit_;
  SizeLimit anchor_limit_;
};

}  // namespace

Node read_yaml(std::string text, PlaceOfLine place_of_line, Problems& problems) {
  Node root{.place = place_of_line(1)};
  YamlEvents events(std::move(text), std::move(place_of_line));
  TreeBuilder builder(events, problems);
  for (YamlEvent event = events.next(); event.type != Type::stream_end; event = events.next()) {
    Node document = builder.value(event, 0);
    if (document.is_null() && !root.is_null()) continue;
    if (!root.is_null()) fail_at(event.place, "a second YAML document starts here; the file must hold only one");
    root = std::move(document);
  }
  return root;
}

}  // namespace gpuvet::suite
