#include <fmt/format.h>
#include <xlsxwriter.h>

#include <algorithm>
#include <cerrno>
#include <cmath>
#include <memory>
#include <stdexcept>

#include "base/error.hpp"
#include "base/text.hpp"
#include "report/sheets/writers.hpp"

namespace gpuvet::sheets {
namespace {

/// Excel refuses a file with more than 32,767 characters in a cell.
constexpr std::size_t max_text_bytes = 32'000;
constexpr std::size_t max_columns = LXW_COL_MAX;
constexpr std::size_t max_rows = LXW_ROW_MAX;

class Workbook {
 public:
  explicit Workbook(const fs::path& path) : folder_(path.parent_path().string()) {
    // Each row goes to a scratch file as it ends. /tmp may be too small for a fleet's, or be memory.
    lxw_workbook_options options{};
    options.constant_memory = LXW_TRUE;
    options.tmpdir = folder_.data();
    book_.reset(workbook_new_opt(path.c_str(), &options));
    if (!book_) check(LXW_ERROR_MEMORY_MALLOC_FAILED);
    errno = 0;
    heading_ = add_format();
    format_set_bold(heading_);
    format_set_align(heading_, LXW_ALIGN_VERTICAL_TOP);
    ratio_ = add_format();
    violation_ = add_format();
    violating_ratio_ = add_format();
    for (lxw_format* format : {ratio_, violating_ratio_}) format_set_num_format(format, "0.00%");
    for (lxw_format* format : {violation_, violating_ratio_}) {
      // Excel's own "Bad" style.
      format_set_bg_color(format, 0xFFC7CE);
      format_set_font_color(format, 0x9C0006);
    }
  }

  /// What is too wide or too long for one sheet goes on in "<title> 2" and so on, each with the header and first
  /// column.
  void add(const Worksheet& worksheet) {
    const Sheet& sheet = worksheet.sheet;
    int count = 0;
    for (std::size_t row = 0; row == 0 || row < sheet.rows; row += max_rows - 1) {
      for (std::size_t column = 1; column == 1 || column < sheet.header.size(); column += max_columns - 1) {
        const std::string title = ++count == 1 ? sheet.title : fmt::format("{} {}", sheet.title, count);
        page_ = workbook_add_worksheet(book_.get(), title.c_str());
        if (page_ == nullptr) check(LXW_ERROR_CREATING_TMPFILE);
        fill(worksheet, {row, std::min(row + max_rows - 1, sheet.rows)},
             {column, std::min(column + max_columns - 1, sheet.header.size())});
      }
    }
  }

  void close() {
    check(workbook_close(book_.release()));
    check_space();
  }

 private:
  struct Range {
    std::size_t begin;
    std::size_t end;
  };

  void check(lxw_error error) const {
    if (error == LXW_NO_ERROR) return;
    check_space();
    throw std::runtime_error(fmt::format("cannot write the workbook in {}: {}", folder_, lxw_strerror(error)));
  }

  /// The library does not check its writes to scratch files, and would pack a sheet that is cut off.
  void check_space() const {
    if (errno == ENOSPC || errno == EDQUOT || errno == EFBIG) throw_errno("cannot write the workbook in " + folder_);
  }

  lxw_format* add_format() {
    lxw_format* format = workbook_add_format(book_.get());
    if (format == nullptr) check(LXW_ERROR_MEMORY_MALLOC_FAILED);
    return format;
  }

  void fill(const Worksheet& worksheet, Range rows, Range columns) {
    const Sheet& sheet = worksheet.sheet;
    lxw_row_t line = 0;
    const auto write_rest = [&](const auto& cell_at, lxw_format* format) {
      for (std::size_t column = columns.begin; column < columns.end; ++column) {
        write(line, static_cast<lxw_col_t>(column - columns.begin + 1), cell_at(column), format);
      }
      ++line;
      check_space();
    };
    check(worksheet_set_column(page_, 0, 0, 24, nullptr));
    if (worksheet.has_header) {
      worksheet_freeze_panes(page_, 1, 1);
      write_rest([&](std::size_t column) { return text_cell(sheet.header[column]); }, heading_);
    } else {
      check(worksheet_set_column(page_, 1, 1, 64, nullptr));
    }
    lxw_row_t merge_from = line;
    for (std::size_t row = rows.begin; row < rows.end; ++row) {
      const Cell first = sheet.cell(row, 0);
      const bool goes_on = !worksheet.has_header && row + 1 < rows.end && sheet.cell(row + 1, 0).text == first.text;
      if (line == merge_from) write(line, 0, first, heading_);
      write_rest([&](std::size_t column) { return sheet.cell(row, column); }, nullptr);
      if (goes_on) continue;
      // Merging blanks the rows that are still open, and ends them. By now that is the last one alone.
      if (line - 1 > merge_from) check(worksheet_merge_range(page_, merge_from, 0, line - 1, 0, "", heading_));
      merge_from = line;
    }
  }

  /// Text is written as a string, which is never taken for a formula or a link.
  void write(lxw_row_t row, lxw_col_t column, const Cell& cell, lxw_format* format) {
    if (cell.kind == Cell::Kind::blank) return;
    if (cell.is_violation) format = violation_;
    if (cell.kind == Cell::Kind::ratio) format = cell.is_violation ? violating_ratio_ : ratio_;
    if (cell.kind == Cell::Kind::boolean) {
      check(worksheet_write_boolean(page_, row, column, static_cast<int>(cell.number), format));
    } else if (cell.kind == Cell::Kind::text || !std::isfinite(cell.number)) {
      check(worksheet_write_string(page_, row, column, printable(shown(cell), max_text_bytes).c_str(), format));
    } else {
      check(worksheet_write_number(page_, row, column, cell.number, format));
    }
  }

  std::string folder_;
  std::unique_ptr<lxw_workbook, void (*)(lxw_workbook*)> book_{nullptr, lxw_workbook_free};
  lxw_worksheet* page_ = nullptr;
  lxw_format* heading_ = nullptr;
  lxw_format* ratio_ = nullptr;
  lxw_format* violation_ = nullptr;
  lxw_format* violating_ratio_ = nullptr;
};

}  // namespace

void write_workbook(OutputFile& out, std::span<const Worksheet> worksheets) {
  Workbook book(out.draft());
  for (const Worksheet& worksheet : worksheets) book.add(worksheet);
  book.close();
}

}  // namespace gpuvet::sheets
