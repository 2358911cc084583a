#include "suite/references.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <optional>

#include "base/text.hpp"
#include "suite/fields.hpp"

namespace gpuvet::suite {
namespace {

constexpr int max_hops = 32;
constexpr std::size_t max_path_bytes = 1000;

/// The path of the reference that `text` starts with.
std::optional<std::string_view> leading_path(std::string_view text) {
  if (!text.starts_with("${")) return std::nullopt;
  const std::size_t end = text.substr(0, max_path_bytes).find('}');
  if (end == std::string_view::npos) return std::nullopt;
  return text.substr(2, end - 2);
}

std::optional<std::string_view> whole_path(const Node& node) {
  const std::optional<std::string_view> path = leading_path(node.text);
  return path && path->size() + 3 == node.text.size() ? path : std::nullopt;
}

/// A shell has no `${name.more}`, so that can only be a config path.
bool is_dotted_path(std::string_view path) {
  const std::size_t dot = path.find('.');
  return dot != std::string_view::npos && (dot == 0 || is_variable_name(path.substr(0, dot)));
}

const Node* child_named(const Node& node, std::string_view key) {
  if (!node.is_list()) return node.find(key);
  const std::int64_t index = parse_integer(key).value_or(-1);
  return index >= 0 && index < std::ssize(node.children) ? &node.children[static_cast<std::size_t>(index)] : nullptr;
}

struct Lookup {
  const Node* found = nullptr;
  /// The last step tried.
  const Node* parent = nullptr;
  std::string_view key;
};

const Node* follow(const Node& root, const Node* node, int& hops);

Lookup look_up(const Node& root, std::string_view path, int& hops) {
  Lookup step{.found = &root};
  while (true) {
    step.parent = follow(root, step.found, hops);
    step.key = first_key(*step.parent, path);
    step.found = child_named(*step.parent, step.key);
    if (step.found == nullptr || step.key.size() == path.size()) return step;
    path.remove_prefix(step.key.size() + 1);
  }
}

const Node* follow(const Node& root, const Node* node, int& hops) {
  const std::optional<std::string_view> path = whole_path(*node);
  if (!path || ++hops > max_hops) return node;
  const Node* target = look_up(root, trim(*path), hops).found;
  return target == nullptr ? node : follow(root, target, hops);
}

class Resolver {
 public:
  Resolver(const Node& root, Problems& problems) : root_(root), problems_(problems) {}

  Node resolve(const Node& raw, int depth) {
    limit_.count(raw, depth, raw.place);
    Node node{.kind = raw.kind, .plain = raw.plain, .place = raw.place, .key = raw.key, .key_place = raw.key_place};
    under_way_.push_back(&raw);
    for (const Node& child : raw.children) node.children.push_back(resolve(child, depth + 1));
    if (raw.is_scalar()) substitute(node, raw, depth);
    under_way_.pop_back();
    return node;
  }

 private:
  void substitute(Node& node, const Node& raw, int depth) {
    std::string_view rest = raw.text;
    while (!rest.empty()) {
      if (rest.starts_with("\\${")) {
        node.text += "${";
        rest.remove_prefix(3);
        continue;
      }
      const std::optional<std::string_view> path = leading_path(rest);
      std::optional<Node> value = path ? value_at(trim(*path), raw, depth) : std::nullopt;
      if (!path || !value) {
        if (path && node.shell_variable.empty()) node.shell_variable = rest.substr(0, path->size() + 3);
        node.text += rest.front();
        rest.remove_prefix(1);
      } else if (whole_path(raw)) {
        node.assign(*std::move(value));
        return;
      } else {
        append(node, *value, *path);
        rest.remove_prefix(path->size() + 3);
      }
    }
  }

  void append(Node& node, const Node& value, std::string_view path) {
    // A value with no place stands in for an error that is already reported.
    if (!value.place.empty() && (!value.is_scalar() || value.is_null())) {
      problems_.error(node.place, fmt::format("${{{}}} is {}, which cannot be part of a text", path, describe(value)));
    }
    limit_.count_text(value.text.size(), node.place);
    node.text += value.text;
    node.plain = false;
    if (node.shell_variable.empty()) node.shell_variable = value.shell_variable;
  }

  /// None if the reference may be the shell's.
  std::optional<Node> value_at(std::string_view path, const Node& user, int depth) {
    int hops = 0;
    const Lookup lookup = look_up(root_, path, hops);
    if (lookup.found == nullptr && !is_dotted_path(path)) return std::nullopt;
    if (hops > max_hops || std::ranges::find(under_way_, lookup.found) != under_way_.end()) {
      problems_.error(user.place, fmt::format("${{{}}} is part of a cycle of references", path));
      return Node{};
    }
    if (lookup.found == nullptr) {
      problems_.attempt([&] {
        fail_at(user.place, fmt::format("${{{}}}: {}", path, unknown_name("key", lookup.key, lookup.parent->keys())));
      });
      return Node{};
    }
    // One level deeper, so that the limit on nesting also ends a long chain of references.
    return resolve(*lookup.found, depth + 1);
  }

  const Node& root_;
  Problems& problems_;
  std::vector<const Node*> under_way_;
  SizeLimit limit_;
};

}  // namespace

Node resolve_references(const Node& root, Problems& problems) { return Resolver(root, problems).resolve(root, 0); }

const Node& dereference(const Node& root, const Node& node) {
  int hops = 0;
  return *follow(root, &node, hops);
}

std::string escape_references(std::string_view text) { return replace_all(text, "${", "\\${"); }

}  // namespace gpuvet::suite
