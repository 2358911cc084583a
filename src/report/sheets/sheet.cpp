#include "report/sheets/sheet.hpp"

#include <fmt/format.h>

#include <cstdint>

#include "judge/rules/numbers.hpp"

namespace gpuvet::sheets {

std::string shown(const Cell& cell) {
  switch (cell.kind) {
    case Cell::Kind::blank:
    case Cell::Kind::text:
      return std::string(cell.text);
    case Cell::Kind::boolean:
      return cell.number != 0 ? "True" : "False";
    case Cell::Kind::whole:
      return fmt::to_string(static_cast<std::int64_t>(cell.number));
    case Cell::Kind::percent:
      return rules::float_text(cell.number) + "%";
    case Cell::Kind::number:
    case Cell::Kind::ratio:
      break;
  }
  return rules::float_text(cell.number);
}

}  // namespace gpuvet::sheets
