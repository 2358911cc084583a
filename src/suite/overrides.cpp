#include "suite/overrides.hpp"

#include <fmt/format.h>

#include "base/text.hpp"
#include "suite/fields.hpp"
#include "suite/references.hpp"
#include "suite/yaml.hpp"

namespace gpuvet::suite {
namespace {

/// Gives `node` its own copy of a collection that it refers to, so that a change stays with it.
void detach(const Node& root, Node& node) {
  const Node& target = dereference(root, node);
  if (&target != &node && !target.is_scalar()) node.assign(target);
}

void merge(const Node& root, Node& node, Node value) {
  if (value.is_mapping()) detach(root, node);
  if (!value.is_mapping() || !node.is_mapping()) {
    node.assign(std::move(value));
    return;
  }
  for (Node& member : value.children) {
    if (Node* old = node.find(member.key)) {
      merge(root, *old, std::move(member));
    } else {
      node.set(std::move(member));
    }
  }
}

Node& member_to_change(Node& node, std::string_view key, const std::string& place) {
  const std::string name = node.key.empty() ? "the suite" : fmt::format("'{}'", node.key);
  if (key.empty()) fail_at(place, "the path has an empty key");
  if (node.is_list() || key.ends_with(']')) {
    fail_at(place, "an override cannot index into a list; give the whole list, as in modes=[{name: local}]");
  }
  if (node.is_null()) node.assign({.kind = Node::Kind::mapping, .place = place});
  if (!node.is_mapping()) fail_at(place, fmt::format("{} is {}, so it has no key '{}'", name, describe(node), key));
  Node* member = node.find(key);
  return member != nullptr ? *member : node.set({.place = place, .key = std::string(key), .key_place = place});
}

}  // namespace

void merge_override(Node& root, Node changes) { merge(root, root, std::move(changes)); }

void apply_override(Node& root, const std::string& assignment, Problems& problems) {
  const std::string place = "-C " + printable(assignment, 200);
  const std::size_t equals = assignment.find('=');
  if (equals == std::string::npos) fail_at(place, "an override is key=value, such as superbench.enable=mem-bw");
  Node value = read_yaml(assignment.substr(equals + 1), [&](int) { return std::string(place); }, problems);

  SizeLimit limit;
  std::string_view path = trim(std::string_view(assignment).substr(0, equals));
  Node* node = &root;
  for (int depth = 1;; ++depth) {
    detach(root, *node);
    const std::string_view key = first_key(*node, path);
    node = &member_to_change(*node, key, place);
    limit.count(*node, depth, place);
    if (key.size() == path.size()) break;
    path.remove_prefix(key.size() + 1);
  }
  merge(root, *node, std::move(value));
}

}  // namespace gpuvet::suite
