#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

namespace gpuvet::sheets {

struct Cell {
  /// A `whole` is written without a point, and a `percent` holds 5 for 5%. A `ratio` holds 0.05, and only a
  /// spreadsheet shows it as 5%.
  enum class Kind { blank, text, boolean, whole, number, percent, ratio };
  Kind kind = Kind::blank;
  double number = 0;
  std::string_view text = {};
  bool is_violation = false;
};

inline Cell text_cell(std::string_view text) { return {.kind = Cell::Kind::text, .text = text}; }

/// A table whose cells are made as they are written, since a fleet has tens of millions. It refers to what it was made
/// from, and a cell's text may last only until the next cell of its column is made.
struct Sheet {
  std::string title;
  std::vector<std::string> header;
  std::size_t rows = 0;
  std::function<Cell(std::size_t row, std::size_t column)> cell;
};

/// As Markdown and HTML show it, before any escaping.
std::string shown(const Cell& cell);

}  // namespace gpuvet::sheets
