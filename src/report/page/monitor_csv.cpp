#include <algorithm>
#include <cctype>
#include <cmath>
#include <ranges>
#include <set>

#include "base/text.hpp"
#include "base/units.hpp"
#include "base/user_lines.hpp"
#include "report/page/time_stamps.hpp"
#include "report/page/timeline.hpp"

namespace gpuvet::page {
namespace {

struct Column {
  std::size_t place;
  std::string name;
  Gauge gauge;
  int gpu;
};

struct Layout {
  char separator;
  std::size_t width;
  std::size_t time_place;
  std::vector<Column> columns = {};
};

/// No cell of this format holds a quote or a line end of its own.
std::vector<std::string> cells_of(std::string_view line, char separator) {
  std::vector<std::string> cells(1);
  bool is_quoted = false;
  for (const char letter : line) {
    if (letter == '"') {
      is_quoted = !is_quoted;
    } else if (letter == separator && !is_quoted) {
      cells.emplace_back();
    } else {
      cells.back() += letter;
    }
  }
  for (std::string& cell : cells) cell = std::string(trim(cell));
  return cells;
}

/// "gpu0usage" for "GPU0_Usage (%)".
std::string plain_name(std::string_view heading) {
  std::string name = lower_case(heading.substr(0, heading.find('(')));
  std::erase_if(name, [](unsigned char letter) { return std::isalnum(letter) == 0; });
  return name;
}

std::optional<Column> column_for(std::size_t place, const std::string& heading) {
  const std::string name = plain_name(heading);
  if (name == "ramusage") return Column{place, heading, Gauge::ram, 0};
  if (name == "cpuusage") return Column{place, heading, Gauge::cpu, 0};
  const std::size_t end = name.find_first_not_of("0123456789", 3);
  if (!name.starts_with("gpu") || end == std::string::npos || end == 3 || end > 7) return std::nullopt;
  const int gpu = std::stoi(name.substr(3, end - 3));
  const std::string what = name.substr(end);
  if (what == "usage") return Column{place, heading, Gauge::gpu_load, gpu};
  if (what == "memoryusage") return Column{place, heading, Gauge::gpu_memory, gpu};
  if (what == "temperature" || what == "temperaturec") return Column{place, heading, Gauge::gpu_temperature, gpu};
  return std::nullopt;
}

std::optional<Layout> layout_of(std::string_view line) {
  for (const char separator : {',', ';', '\t', '|'}) {
    const std::vector<std::string> headings = cells_of(line, separator);
    const auto time = std::ranges::find(headings, "timestamp", plain_name);
    if (time == headings.end()) continue;
    Layout layout{separator, headings.size(), static_cast<std::size_t>(time - headings.begin())};
    for (std::size_t place = 0; place < headings.size(); ++place) {
      if (auto column = column_for(place, headings[place])) layout.columns.push_back(std::move(*column));
    }
    if (!layout.columns.empty()) return layout;
  }
  return std::nullopt;
}

/// No reading reaches a thousand, so a comma is a decimal one.
std::optional<double> reading_in(std::string cell) {
  if (cell.ends_with('%')) cell.pop_back();
  std::ranges::replace(cell, ',', '.');
  return parse_number(trim(cell));
}

bool says_no_value(const std::string& cell) {
  static const std::set<std::string> words{"", "-", "nan", "na", "n/a", "#n/a", "[n/a]", "none", "null"};
  return words.contains(lower_case(cell));
}

class CsvReader {
 public:
  explicit CsvReader(fs::path file) : file_(std::move(file)) {}

  Timeline read() {
    UserLines lines(file_, mib);
    while (const auto line = lines.next()) {
      const std::string_view start = trim(*line);
      if (start.find_first_not_of(",;|\t\" ") == std::string_view::npos || start.starts_with('#')) continue;
      // Titles may stand above the headings, and files that were joined repeat them.
      const bool may_be_headings = !layout_ || lower_case(start).find("timestamp") != std::string::npos;
      if (auto layout = may_be_headings ? layout_of(*line) : std::nullopt) {
        layout_ = std::move(layout);
      } else if (layout_) {
        add_row(cells_of(*line, layout_->separator), lines.number());
      }
    }
    if (!layout_) {
      throw UnreadableFile(lines.number() == 0 ? "the file is empty"
                                               : "it is not a monitor CSV: no line has the headings Timestamp and "
                                                 "CPU_Usage, RAM_Usage or GPU0_Usage");
    }
    put_in_times();
    return std::move(timeline_);
  }

 private:
  void add_row(const std::vector<std::string>& cells, std::size_t line) {
    if (cells.size() <= std::max(layout_->time_place, layout_->columns.back().place)) {
      timeline_.add_problem(file_, line, "the row is cut off");
      return;
    }
    const auto is_filled = [](const std::string& cell) { return !cell.empty(); };
    if (std::ranges::any_of(cells | std::views::drop(layout_->width), is_filled)) {
      timeline_.add_problem(file_, line, "the row has more cells than there are headings");
      return;
    }
    const std::string& time = cells[layout_->time_place];
    const auto stamp = parse_stamp(time);
    if (!stamp) {
      timeline_.add_problem(file_, line,
                            fmt::format("'{}' is not a time such as 2026-03-01 21:06:44", printable(time, 40)));
      return;
    }
    for (const Column& column : layout_->columns) {
      const std::string& cell = cells[column.place];
      if (const auto value = reading_in(cell)) {
        timeline_.points[column.gauge][column.gpu].push_back({static_cast<double>(stamps_.size()), *value});
      } else if (!says_no_value(cell)) {
        timeline_.add_problem(file_, line,
                              fmt::format("{} is '{}', which is not a number", column.name, printable(cell, 40)));
      }
    }
    stamps_.push_back(*stamp);
    rows_.emplace_back(line, time);
  }

  /// Until now a point's x is the number of its row.
  void put_in_times() {
    const std::vector<double> times = times_of(stamps_);
    std::optional<std::size_t> first;
    for (std::size_t row = 0; row < times.size(); ++row) {
      if (std::isnan(times[row])) {
        timeline_.add_problem(file_, rows_[row].first, fmt::format("there is no day '{}'", rows_[row].second));
      } else if (!first || times[row] < times[*first]) {
        first = row;
      }
    }
    for (auto& [gauge, by_gpu] : timeline_.points) {
      for (auto& [gpu, points] : by_gpu) {
        for (Point& point : points) point.x = times[static_cast<std::size_t>(point.x)];
        std::erase_if(points, [](const Point& point) { return std::isnan(point.x); });
      }
      std::erase_if(by_gpu, [](const auto& entry) { return entry.second.empty(); });
    }
    std::erase_if(timeline_.points, [](const auto& entry) { return entry.second.empty(); });
    if (!first) return;
    timeline_.clock = "local time, from " + rows_[*first].second;
    if (stamps_[*first].period_s == 3600) {
      timeline_.notes.emplace_back("The file has only minutes and seconds, so hours are counted from 0.");
    }
  }

  fs::path file_;
  std::optional<Layout> layout_;
  Timeline timeline_;
  std::vector<Stamp> stamps_;
  /// For each stamp, its line and its text.
  std::vector<std::pair<std::size_t, std::string>> rows_;
};

}  // namespace

Timeline read_monitor_csv(const fs::path& file) { return CsvReader(file).read(); }

}  // namespace gpuvet::page
