#include <algorithm>

#include "base/json.hpp"
#include "suite/yaml.hpp"

namespace gpuvet::suite {
namespace {

/// True of every null, boolean and number, so quoting the rest changes no meaning.
bool can_stand_unquoted(std::string_view text) {
  const auto harmless = [](char letter) {
    return (letter >= 'a' && letter <= 'z') || (letter >= 'A' && letter <= 'Z') || (letter >= '0' && letter <= '9') ||
           std::string_view("_-+.:/=~").find(letter) != std::string_view::npos;
  };
  return !text.empty() && std::ranges::all_of(text, harmless) && text != "-" && text != "=" &&
         !text.starts_with("---") && !text.starts_with("...") && text.front() != ':' && text.back() != ':';
}

/// A JSON string is also a YAML string.
std::string in_quotes(const std::string& text) { return dump_json(Json(text)); }

std::string inline_value(const Node& node) {
  if (node.is_list()) return "[]";
  if (node.is_mapping()) return "{}";
  if (node.is_null()) return "null";
  return node.plain && can_stand_unquoted(node.text) ? node.text : in_quotes(node.text);
}

/// The caller has written the indentation of the first line.
void write_block(std::string& out, const Node& node, std::size_t indent) {
  if (node.children.empty()) {
    out += inline_value(node) + "\n";
    return;
  }
  for (const Node& child : node.children) {
    if (&child != &node.children.front()) out.append(indent, ' ');
    if (node.is_list()) {
      out += "- ";
    } else {
      out += can_stand_unquoted(child.key) ? child.key : in_quotes(child.key);
      out += child.children.empty() ? ": " : ":\n" + std::string(indent + 2, ' ');
    }
    write_block(out, child, indent + 2);
  }
}

}  // namespace

std::string write_yaml(const Node& root) {
  std::string out;
  write_block(out, root, 0);
  return out;
}

}  // namespace gpuvet::suite
