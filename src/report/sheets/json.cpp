#include "base/json.hpp"

#include <cmath>

#include "judge/rules/numbers.hpp"
#include "report/sheets/writers.hpp"

namespace gpuvet::sheets {
namespace {

double to_10_decimals(double value) {
  constexpr double scale = 1e10;
  return std::abs(value) * scale < 0x1p53 ? std::round(value * scale) / scale : value;
}

std::string json_of(const Cell& cell) {
  if (cell.kind == Cell::Kind::boolean) return cell.number != 0 ? "true" : "false";
  if (cell.kind == Cell::Kind::whole) return shown(cell);
  const bool is_number = cell.kind != Cell::Kind::text && cell.kind != Cell::Kind::blank && std::isfinite(cell.number);
  return is_number ? rules::float_text(to_10_decimals(cell.number)) : dump_json(shown(cell));
}

std::vector<std::string> keys_of(const Sheet& sheet) {
  std::vector<std::string> keys;
  keys.reserve(sheet.header.size());
  for (const std::string& name : sheet.header) keys.push_back(dump_json(name) + ": ");
  return keys;
}

}  // namespace

void write_json(OutputFile& out, const Sheet& sheet) {
  const std::vector<std::string> keys = keys_of(sheet);
  out << "[";
  for (std::size_t row = 0; row < sheet.rows; ++row) {
    out << (row > 0 ? ",\n    {" : "\n    {");
    for (std::size_t column = 0; column < keys.size(); ++column) {
      out << (column > 0 ? ",\n        " : "\n        ") << keys[column] << json_of(sheet.cell(row, column));
    }
    out << "\n    }";
  }
  out << (sheet.rows > 0 ? "\n]" : "]");
}

void write_json_lines(OutputFile& out, const Sheet& sheet) {
  const std::vector<std::string> keys = keys_of(sheet);
  for (std::size_t row = 0; row < sheet.rows; ++row) {
    for (std::size_t i = 1; i <= keys.size(); ++i) {
      const std::size_t column = i % keys.size();
      out << (i > 1 ? ", " : "{") << keys[column] << json_of(sheet.cell(row, column));
    }
    out << "}\n";
  }
}

}  // namespace gpuvet::sheets
