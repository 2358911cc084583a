#pragma once

#include <string>
#include <vector>

#include "judge/score/score.hpp"

namespace gpuvet::score {

/// The rows of a report that milabench printed, or of the same table as CSV. A row that cannot be read goes to
/// `problems`. Throws InputError if the file has no such table.
std::vector<Row> read_printed_table(const fs::path& path, std::vector<std::string>& problems);

}  // namespace gpuvet::score
