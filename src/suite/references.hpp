#pragma once

#include <string>
#include <string_view>

#include "suite/node.hpp"
#include "suite/problems.hpp"

namespace gpuvet::suite {

/// A copy of `root` with each `${a.b}` replaced and each `\${` unescaped. A `${NAME}` that is no config path stays,
/// and is noted in Node::shell_variable, since only its use tells whether a shell will read it.
Node resolve_references(const Node& root, Problems& problems);

/// The value that `node` stands for if it is one whole reference to a value that exists, else `node` itself.
const Node& dereference(const Node& root, const Node& node);

/// The text that resolve_references turns into `text`.
std::string escape_references(std::string_view text);

}  // namespace gpuvet::suite
