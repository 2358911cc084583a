#pragma once

#include <span>

#include "report/sheets/output_file.hpp"
#include "report/sheets/sheet.hpp"

namespace gpuvet::sheets {

/// Whether Markdown could take part of it for emphasis, or for an escape.
bool has_markdown_marks(std::string_view name);

/// A title, if there is one, is a heading. Tags, links and the table's own marks are always escaped. Emphasis is only
/// with `escapes_marks`, so that the `*` of patterns and pooled names stays as scripts expect it.
void write_markdown(OutputFile& out, const Sheet& sheet, bool escapes_marks);

/// A bare table, after a heading if there is a title.
void write_html(OutputFile& out, const Sheet& sheet);

/// An array of one object for each row.
void write_json(OutputFile& out, const Sheet& sheet);
/// One object a line, with the first column last.
void write_json_lines(OutputFile& out, const Sheet& sheet);

struct Worksheet {
  Sheet sheet;
  /// Without it, equal neighbours in the first column are merged. With it, that column's own heading is left out.
  bool has_header = true;
};

/// Throws std::runtime_error.
void write_workbook(OutputFile& out, std::span<const Worksheet> worksheets);

}  // namespace gpuvet::sheets
