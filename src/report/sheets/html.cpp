#include <fmt/format.h>

#include <cctype>

#include "report/sheets/writers.hpp"

namespace gpuvet::sheets {
namespace {

/// Into ASCII, since a bare table cannot declare its encoding. Quotes may stay, as no text goes into an attribute.
std::string escaped(std::string_view text) {
  std::string result;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const auto byte = static_cast<unsigned char>(text[at]);
    if (byte >= 0x80) {
      const unsigned following = byte >= 0xF0 ? 3 : byte >= 0xE0 ? 2 : 1;
      unsigned code = byte & (0x3FU >> following);
      for (unsigned i = 0; i < following && at + 1 < text.size(); ++i) {
        code = (code << 6U) | (static_cast<unsigned char>(text[++at]) & 0x3FU);
      }
      result += fmt::format("&#{};", code);
    } else if (byte == '<' || byte == '>' || byte == '&') {
      result += byte == '<' ? "&lt;" : byte == '>' ? "&gt;" : "&amp;";
    } else {
      result += std::iscntrl(byte) != 0 ? ' ' : text[at];
    }
  }
  return result;
}

}  // namespace

void write_html(OutputFile& out, const Sheet& sheet) {
  if (!sheet.title.empty()) out << "<h2>" << escaped(sheet.title) << "</h2>\n";
  out << "<table>\n<thead>\n<tr>\n";
  for (const std::string& name : sheet.header) out << "<th>" << escaped(name) << "</th>\n";
  out << "</tr>\n</thead>\n<tbody>\n";
  for (std::size_t row = 0; row < sheet.rows; ++row) {
    out << "<tr>\n";
    for (std::size_t column = 0; column < sheet.header.size(); ++column) {
      out << "<td>" << escaped(shown(sheet.cell(row, column))) << "</td>\n";
    }
    out << "</tr>\n";
  }
  out << "</tbody>\n</table>\n";
}

}  // namespace gpuvet::sheets
