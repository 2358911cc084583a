#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace gpuvet::report {

using TextRow = std::vector<std::string>;

/// Rows in columns for a terminal. `alignment` has a '<' or a '>' for each column. Cells may hold foreign text.
std::string in_columns(std::vector<TextRow> rows, std::string_view alignment);

/// A title and, indented, the first `most` lines with a count of the rest. Empty if there are no lines.
std::string titled_list(std::string_view title, const std::vector<std::string>& lines, std::size_t most);

}  // namespace gpuvet::report
