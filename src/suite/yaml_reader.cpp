#include <fmt/format.h>

#include <map>

#include "base/text.hpp"
#include "suite/yaml.hpp"

namespace gpuvet::suite {
namespace {

using Type = YamlEvent::Type;

// Keys are searched one by one.
constexpr std::size_t max_keys = 2000;
// Room for 100,000 hosts with a few variables each. Its readers search no large mapping.
constexpr std::size_t inventory_scale = 20;
// libfyaml reads a whole [...] or {...} ahead, at up to 350 bytes a token, before we can count its values.
constexpr std::size_t max_suite_tokens = 500'000;
constexpr std::size_t max_inventory_tokens = 2'000'000;
// Its time for empty lines in a row grows with their square.
constexpr int max_empty_lines = 500;

/// Words in comments and strings count too, as only the parser could tell them from the others.
void refuse_costly_text(std::string_view text, YamlKind kind, const PlaceOfLine& place_of_line) {
  const std::size_t max_tokens = kind == YamlKind::inventory ? max_inventory_tokens : max_suite_tokens;
  std::size_t tokens = 0;
  int line = 1;
  int last_filled_line = 0;
  bool in_word = false;
  for (const char letter : text) {
    const bool is_blank = letter == ' ' || letter == '\t' || letter == '\n';
    const bool is_mark =
        letter == '[' || letter == ']' || letter == '{' || letter == '}' || letter == ',' || letter == ':';
    const bool ends_empty_line = letter == '\n' && last_filled_line < line;
    if ((is_mark || ends_empty_line || (!is_blank && !in_word)) && ++tokens > max_tokens) {
      fail_at(place_of_line(line), fmt::format("the file has more than {} words and punctuation marks", max_tokens));
    }
    if (ends_empty_line && line - last_filled_line > max_empty_lines) {
      fail_at(place_of_line(line), fmt::format("more than {} lines in a row are empty", max_empty_lines));
    }
    in_word = !is_blank && !is_mark;
    if (!is_blank) last_filled_line = line;
    if (letter == '\n') ++line;
  }
}

void apply_tag(Node& node, std::string_view tag, YamlKind kind) {
  if (tag.empty()) return;
  constexpr std::string_view standard = "tag:yaml.org,2002:";
  const std::string_view name = tag.starts_with(standard) ? tag.substr(standard.size()) : tag;
  if (name == "str" || name == "!") {
    node.plain = false;
  } else if (name == "int" || name == "float" || name == "bool" || name == "null" || name == "merge") {
    node.plain = true;
  } else if (name != "map" && name != "seq") {
    if (kind == YamlKind::suite) {
      fail_at(node.place, fmt::format("the YAML tag '{}' is not supported; quote a value that starts with '!'", tag));
    }
    node.tag = tag;
  }
}

/// A mapping's members while it is read.
class Members {
 public:
  explicit Members(YamlKind kind) : kind_(kind) {}

  const Node* find(const std::string& key) const {
    const auto found = places_.find(key);
    return found == places_.end() ? nullptr : &nodes_[found->second];
  }

  /// Takes the place of a member with the same key, or else goes last.
  void set(Node member) {
    const auto [place, is_new] = places_.emplace(member.key, nodes_.size());
    if (kind_ == YamlKind::suite && places_.size() > max_keys) {
      fail_at(member.key_place, fmt::format("a mapping has more than {} keys", max_keys));
    }
    (is_new ? nodes_.emplace_back() : nodes_[place->second]) = std::move(member);
  }

  std::vector<Node> take() && { return std::move(nodes_); }

 private:
  YamlKind kind_;
  std::vector<Node> nodes_;
  std::map<std::string, std::size_t> places_;
};

class TreeBuilder {
 public:
  TreeBuilder(YamlEvents& events, Problems& problems, YamlKind kind)
      : events_(events), problems_(problems), kind_(kind) {}

  Node value(const YamlEvent& event, int depth) {
    if (event.type == Type::alias) return copy_of_anchor(event, depth);
    Node node{.text = event.text, .plain = event.plain, .place = event.place};
    limit_.count(node, depth, node.place);
    apply_tag(node, event.tag, kind_);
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
      if (kind_ == YamlKind::inventory) {
        fail_at(alias.place, "this alias has no anchor before it; quote a value that starts with '*'");
      }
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
    Members all(kind_);
    Members own(kind_);
    for (YamlEvent event = events_.next(); event.type != Type::collection_end; event = events_.next()) {
      const Node key = value(event, depth + 1);
      if (!key.is_scalar()) fail_at(event.place, "a key must be a single value, not a list or a mapping");
      Node member = value(events_.next(), depth + 1);
      member.key = key.text;
      member.key_place = event.place;
      if (key.plain && key.text == "<<") {
        merge(all, member);
      } else if (const Node* first = own.find(key.text)) {
        problems_.error(event.place,
                        fmt::format("the key '{}' is given twice; first at {}", key.text, first->key_place));
      } else {
        own.set(std::move(member));
      }
    }
    for (Node& member : std::move(own).take()) all.set(std::move(member));
    mapping.children = std::move(all).take();
  }

  /// Within one `<<` the first mapping wins; of two `<<`, the second does, as in SuperBench's parser.
  void merge(Members& mapping, const Node& sources) {
    Members merged(kind_);
    const auto take = [&](const Node& source) {
      if (!source.is_mapping() && !source.is_null()) {
        problems_.error(sources.key_place, "'<<' takes a mapping or a list of mappings, such as *name or [*a, *b]");
        return;
      }
      for (const Node& member : source.children) {
        if (merged.find(member.key) == nullptr) merged.set(member);
      }
    };
    if (sources.is_list()) {
      for (const Node& source : sources.children) take(source);
    } else {
      take(sources);
    }
    for (Node& member : std::move(merged).take()) mapping.set(std::move(member));
  }

  YamlEvents& events_;
  Problems& problems_;
  YamlKind kind_;
  std::map<std::string, Node> anchors_;
  SizeLimit limit_{kind_ == YamlKind::inventory ? inventory_scale : 1};
  SizeLimit anchor_limit_ = limit_;
};

}  // namespace

Node read_yaml(std::string text, PlaceOfLine place_of_line, Problems& problems, YamlKind kind) {
  refuse_costly_text(text, kind, place_of_line);
  Node root{.place = place_of_line(1)};
  YamlEvents events(std::move(text), std::move(place_of_line));
  TreeBuilder builder(events, problems, kind);
  for (YamlEvent event = events.next(); event.type != Type::stream_end; event = events.next()) {
    Node document = builder.value(event, 0);
    if (document.is_null() && !root.is_null()) continue;
    if (!root.is_null()) fail_at(event.place, "a second YAML document starts here; the file must hold only one");
    root = std::move(document);
  }
  return root;
}

}  // namespace gpuvet::suite
