#include "judge/score/printed_table.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <set>
#include <span>

#include "base/text.hpp"
#include "base/units.hpp"
#include "base/user_lines.hpp"

namespace gpuvet::score {
namespace {

using Cells = std::vector<std::string>;

/// With a space as the separator, any run of blanks is one.
Cells cells_of(std::string_view line, char separator) {
  Cells cells(1);
  bool in_quotes = false;
  char before = 0;
  for (const char letter : line) {
    if (letter == '"') {
      if (before == '"' && !in_quotes) cells.back() += letter;
      in_quotes = !in_quotes;
    } else if (letter == separator && !in_quotes) {
      cells.emplace_back();
    } else {
      cells.back() += letter;
    }
    before = letter;
  }
  for (std::string& cell : cells) cell = std::string(trim(cell));
  if (separator == ' ') std::erase(cells, "");
  return cells;
}

class Header {
 public:
  /// None if the line is not the table's header.
  static std::optional<Header> of(std::string_view line) {
    for (const char separator : {',', ';', '\t', '|', ' '}) {
      Header header;
      header.separator_ = separator;
      header.names_ = cells_of(lower_case(line), separator);
      if (!header.has("score") || !header.has("weight") || !header.has("fail") || !header.has("n")) continue;
      for (std::string& name : header.names_) std::ranges::replace(name, ' ', '_');
      if (header.has("bench")) return header;
      // The names are before `fail`, and v0.0.10 prints no heading over them.
      if (header.names_.front() == "fail") header.names_.insert(header.names_.begin(), "");
      *(std::ranges::find(header.names_, "fail") - 1) = "bench";
      return header;
    }
    return std::nullopt;
  }

  Cells cells(std::string_view line) const { return cells_of(line, separator_); }

  /// Throws InputError.
  Row row(const Cells& cells) const {
    const bool has_more = std::ranges::any_of(std::span(cells).subspan(std::min(cells.size(), names_.size())),
                                              [](const std::string& extra) { return !extra.empty(); });
    if (cells.size() < names_.size() || has_more) {
      throw InputError(fmt::format("the row has {} cells and the header {}", cells.size(), names_.size()));
    }
    const auto percent = [&](const std::string& name) {
      const auto value = number(cells, has(name + '%') ? name + '%' : name + "_pct");
      return value ? std::optional(*value / 100) : std::nullopt;
    };
    Row row{.name = cell(cells, "bench"),
            .fail = count(cells, "fail"),
            .n = count(cells, "n"),
            .perf = number(cells, "perf"),
            .sem_ratio = percent("sem"),
            .std_ratio = percent("std"),
            .peak_memory_mib = cell(cells, "peak_memory") == "-1" ? std::nullopt : number(cells, "peak_memory"),
            .score = number(cells, "score")};
    const auto weight = number(cells, "weight");
    if (row.name.empty() || !weight) throw InputError(fmt::format("the row has no {}", weight ? "name" : "weight"));
    if (row.fail > row.n) throw InputError("more processes failed than ran");
    if (!row.score && row.fail < row.n) throw InputError("the row has no score, although a process succeeded");
    row.weight = *weight;
    return row;
  }

 private:
  bool has(const std::string& name) const { return std::ranges::count(names_, name) > 0; }

  std::string cell(const Cells& cells, const std::string& name) const {
    const auto found = std::ranges::find(names_, name);
    return found == names_.end() ? "" : cells.at(static_cast<std::size_t>(found - names_.begin()));
  }

  std::optional<double> number(const Cells& cells, const std::string& name) const {
    std::string text = lower_case(cell(cells, name));
    if (text.ends_with('%') && (name.starts_with("sem") || name.starts_with("std"))) text.pop_back();
    if (text.empty() || text == "nan" || text == "-") return std::nullopt;
    const auto value = parse_number(text);
    if (value && *value >= 0) return value;
    throw InputError(fmt::format("{} is '{}'; write a number such as 1234.5", name, printable(text)));
  }

  int count(const Cells& cells, const std::string& name) const {
    constexpr double largest = 1e6;
    const double value = number(cells, name).value_or(0);
    if (value != std::floor(value) || value > largest) throw InputError(name + " is not a number of processes");
    return static_cast<int>(value);
  }

  char separator_ = ',';
  Cells names_;
};

/// A blank row, or a rule under the header.
bool is_filler(std::string_view line) { return line.find_first_not_of(" \t,;|\"-=:") == std::string_view::npos; }

}  // namespace

std::vector<Row> read_printed_table(const fs::path& path, std::vector<std::string>& problems) {
  std::optional<Header> header;
  std::vector<Row> rows;
  std::set<std::string> names;
  try {
    UserLines lines(path, mib);
    while (const auto line = lines.next()) {
      if (auto found = Header::of(*line)) {
        header = std::move(found);
        continue;
      }
      if (!header || is_filler(*line)) continue;
      // What milabench prints under its table.
      if (trim(*line) == "Scores") header.reset();
      try {
        if (!header) continue;
        Row row = header->row(header->cells(*line));
        // A spreadsheet's sums would count as a benchmark with half of all the weight.
        if (lower_case(row.name) == "total") continue;
        if (!names.insert(row.name).second) throw InputError(printable(row.name) + " is there twice, and counts once");
        rows.push_back(std::move(row));
      } catch (const InputError& error) {
        problems.push_back(fmt::format("{}:{}: {}", path.string(), lines.number(), error.what()));
      }
    }
  } catch (const UnreadableFile& error) {
    throw InputError(fmt::format("cannot read {}: {}", path.string(), error.what()));
  }
  if (!rows.empty()) return rows;
  if (header && !problems.empty()) throw InputError(problems.back());
  throw InputError(path.string() +
                   " holds no table with the columns fail, n, score and weight. A score needs that, or a run folder of "
                   "milabench's or gpuvet's: a results file alone has no weights or rates");
}

}  // namespace gpuvet::score
