#include <algorithm>
#include <cctype>

#include "report/sheets/writers.hpp"

namespace gpuvet::sheets {
namespace {

constexpr auto npos = std::string_view::npos;

bool is_alphanumeric(char c) { return std::isalnum(static_cast<unsigned char>(c)) != 0; }

bool is_mark(std::string_view text, std::size_t at) {
  if (text[at] != '_') return std::string_view("*~$\\").find(text[at]) != npos;
  return at == 0 || at + 1 == text.size() || !is_alphanumeric(text[at - 1]) || !is_alphanumeric(text[at + 1]);
}

/// Whether the character would end the cell, or start a tag, an entity, code or a link. The `<` of `x<-0.05` would not.
bool is_structure(std::string_view text, std::size_t at) {
  const std::string_view rest = text.substr(at + 1);
  const char next = rest.empty() ? ' ' : rest.front();
  switch (text[at]) {
    case '|':
    case '`':
      return true;
    case '<': {
      const std::size_t address_end = rest.find_first_of("@ <>");
      return std::isalpha(static_cast<unsigned char>(next)) != 0 || std::string_view("/!?").find(next) != npos ||
             (address_end != npos && rest[address_end] == '@');
    }
    case '&':
      return is_alphanumeric(next) || next == '#';
    case '(':
      return at > 0 && text[at - 1] == ']';
    case ':':
      return rest.starts_with("//");
    default:
      return false;
  }
}

std::string escaped(std::string_view text, bool escapes_marks) {
  std::string result;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const char c = text[at];
    if (is_structure(text, at)) {
      // A backslash of the text's own would undo the escape.
      for (std::size_t i = at; !escapes_marks && i > 0 && text[i - 1] == '\\'; --i) result += '\\';
      result += c == '<' ? "&lt;" : c == '&' ? "&amp;" : std::string{'\\', c};
      continue;
    }
    if (escapes_marks && is_mark(text, at)) result += '\\';
    result += std::iscntrl(static_cast<unsigned char>(c)) != 0 ? ' ' : c;
  }
  return result;
}

}  // namespace

bool has_markdown_marks(std::string_view name) {
  for (std::size_t at = 0; at < name.size(); ++at) {
    if (is_mark(name, at)) return true;
  }
  return false;
}

void write_markdown(OutputFile& out, const Sheet& sheet, bool escapes_marks) {
  const auto write_row = [&](const auto& text_at) {
    for (std::size_t column = 0; column < sheet.header.size(); ++column) out << "| " << text_at(column) << " ";
    out << "|\n";
  };
  if (!sheet.title.empty()) out << "## " << escaped(sheet.title, escapes_marks) << "\n";
  write_row([&](std::size_t column) { return escaped(sheet.header[column], escapes_marks); });
  write_row([](std::size_t) { return "---"; });
  for (std::size_t row = 0; row < sheet.rows; ++row) {
    write_row([&](std::size_t column) {
      const Cell cell = sheet.cell(row, column);
      return cell.kind == Cell::Kind::text ? escaped(cell.text, escapes_marks) : shown(cell);
    });
  }
  if (!sheet.title.empty()) out << "\n";
}

}  // namespace gpuvet::sheets
