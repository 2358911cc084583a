#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "base/files.hpp"
#include "base/json.hpp"
#include "suite/fields.hpp"

// Making and reading the YAML values of milabench's files. The readers throw InputError.
namespace gpuvet::milabench {

using suite::fail_at;
using suite::Node;
using suite::Problems;

/// A scalar that may stand for a number or a boolean.
Node word_at(std::string text, const std::string& place);
Node text_at(std::string text, const std::string& place);
Node list_at(std::vector<Node> items, const std::string& place);
Node mapping_at(const std::string& place);

/// Sets a member, whose key has the value's place unless it has one already.
Node& put(Node& mapping, const std::string& key, Node value);
/// The member, which is made a mapping if it is absent or null.
Node& mapping_in(Node& mapping, const std::string& key, const std::string& place);
void erase_member(Node& mapping, std::string_view key);

/// Of a value whose references are resolved: the form that is resolved into it again.
Node unresolved(Node value);
Json json_of(const Node& value);

std::int64_t count_of(const Node& value, std::int64_t most);
/// The items of a list, of `{append: [...]}`, or the one value.
std::span<const Node> list_of(const Node& value);

Node read_yaml_file(const fs::path& path, Problems& problems);
/// With a leading `~/` expanded.
fs::path path_of(const Node& value);

/// Says that the member has no meaning in gpuvet, and why if that is known.
void warn_of_ignored(const Node& member, Problems& problems);

}  // namespace gpuvet::milabench
