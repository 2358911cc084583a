#include "workers/rocm/rccl_output.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/text.hpp"
#include "workers/tools/tool.hpp"

namespace gpuvet::rocm {
namespace {

using tools::UnknownOutput;
using Words = std::vector<std::string>;

/// The size, the count and the type come first, and two groups of four last. What is between them may be blank.
constexpr std::size_t first_columns = 3;
constexpr std::size_t group_columns = 4;

/// The three lines of the heading, with single spaces.
constexpr std::array heading{"# out-of-place in-place",
                             "# size count type( redop)?( root)?( time algbw busbw (error|#wrong)){2}",
                             R"(# \(B\) \(elements\)( \(us\) \(GB/s\) \(GB/s\)){2})"};

[[noreturn]] void refuse_line(const char* what, const Words& words) {
  throw UnknownOutput(fmt::format("it has the unknown {} '{}'", what, printable(join(words, " "), 160)));
}

class RcclParser {
 public:
  void take(const Words& words) {
    const std::string line = join(words, " ");
    if (line.starts_with("# Out of bounds values")) {
      has_ended_ = true;
      if (!line.ends_with(": 0 OK")) report_.wrong_values = std::max<std::uint64_t>(report_.wrong_values, 1);
    } else if (line.starts_with("# Rank ")) {
      ++report_.ranks;
    } else if (line.find("out-of-place") != std::string::npos || line.starts_with("# size ") ||
               line.starts_with("# (")) {
      if (headed_ == heading.size()) throw UnknownOutput("it has several tables");
      if (!matches_whole(line, heading.at(headed_++))) refuse_line("heading", words);
      if (line.starts_with("# size ")) columns_ = words;
    } else if (parse_integer(words.front())) {
      // Any other line is a comment, or one that RCCL or MPI logged.
      take_row(words);
    }
  }

  RcclReport finish() const {
    if (headed_ < heading.size()) throw UnknownOutput("it has no table");
    if (!has_ended_) throw UnknownOutput("its table is cut short");
    if (report_.rows.empty()) throw UnknownOutput("its table has no size above 0");
    return report_;
  }

 private:
  void take_row(const Words& words) {
    if (headed_ < heading.size() || has_ended_) refuse_line("line outside its table", words);
    // The heading has its '#' too.
    if (words.size() < first_columns + (2 * group_columns) || words.size() >= columns_.size())
      refuse_line("row", words);
    const std::int64_t bytes = parse_integer(words.front()).value_or(0);
    if (bytes <= 0) return;
    const RcclRow row{.bytes = static_cast<std::uint64_t>(bytes),
                      .type = words[2],
                      .out_of_place = timing_at(words, words.size() - (2 * group_columns)),
                      .in_place = timing_at(words, words.size() - group_columns)};
    // Sizes that are rounded to the ranks can come out alike.
    if (std::ranges::count(report_.rows, row.bytes, &RcclRow::bytes) == 0) report_.rows.push_back(row);
  }

  RcclTiming timing_at(const Words& words, std::size_t first) {
    const auto number = [&](std::size_t offset) { return parse_number(words[first + offset]).value_or(-1); };
    const RcclTiming timing{.time_us = number(0), .algbw = number(1), .busbw = number(2)};
    if (timing.time_us <= 0 || timing.algbw < 0 || timing.busbw < 0) refuse_line("row", words);
    if (columns_.back() == "#wrong" && number(3) > 0) {
      // More than a GPU holds, and little enough that the sum cannot wrap round to none.
      constexpr double most = 1e12;
      report_.wrong_values += static_cast<std::uint64_t>(std::ceil(std::min(number(3), most)));
    }
    return timing;
  }

  RcclReport report_;
  std::size_t headed_ = 0;
  Words columns_;
  bool has_ended_ = false;
};

}  // namespace

RcclReport parse_rccl_tests(std::string_view output) {
  RcclParser parser;
  for (const std::string& line : split(output, '\n')) {
    if (const Words words = tools::words_of(line); !words.empty()) parser.take(words);
  }
  return parser.finish();
}

}  // namespace gpuvet::rocm
