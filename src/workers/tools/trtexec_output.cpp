#include "workers/tools/trtexec_output.hpp"

#include <fmt/format.h>

#include <optional>

#include "base/text.hpp"
#include "workers/tools/tool.hpp"

namespace gpuvet::tools {
namespace {

using Times = std::map<std::string, double>;

/// The headings of times, with the stem of their metrics if they have any.
std::string stem_under(const std::string& heading) {
  static const std::map<std::string, std::string> stems{
      {"Latency", "host"},    {"Host Latency", "host"},    {"End-to-End Host Latency", "end_to_end"},
      {"GPU Compute", "gpu"}, {"GPU Compute Time", "gpu"}, {"Enqueue Time", ""},
      {"H2D Latency", ""},    {"D2H Latency", ""}};
  const auto found = stems.find(heading);
  if (found == stems.end()) throw UnknownOutput(fmt::format("it has the unknown section '{}'", printable(heading, 80)));
  return found->second;
}

/// `text` is such as "1.5 ms", and may go on.
void add_time(Times& times, const std::string& stem, const char* statistic, std::string_view text) {
  if (stem.empty()) return;
  const std::vector<std::string> words = words_of(replace_all(text, ")", " "));
  const std::optional<double> ms = words.size() >= 2 && words[1] == "ms" ? parse_number(words[0]) : std::nullopt;
  if (!ms || *ms <= 0) throw UnknownOutput(fmt::format("'{}' is no time in ms", printable(trim(text), 80)));
  const std::string name = fmt::format("{}_time_{}", stem, statistic);
  if (!times.emplace(name, *ms).second) throw UnknownOutput(fmt::format("it gives {} twice", name));
}

/// "Latency: min = 1.9 ms, max = 2.1 ms, mean = 2 ms, median = 2 ms, percentile(99%) = 2 ms"
void read_row(Times& times, const std::string& heading, std::string_view cells) {
  const std::string stem = stem_under(heading);
  for (const std::string& cell : split(cells, ',')) {
    const std::vector<std::string> sides = split(cell, '=');
    if (sides.size() != 2) throw UnknownOutput(fmt::format("it has the unknown cell '{}'", printable(cell, 80)));
    if (trim(sides[0]) == "mean") add_time(times, stem, "mean", sides[1]);
    if (trim(sides[0]) == "percentile(99%)") add_time(times, stem, "99", sides[1]);
  }
}

/// "0.6 ms at 99% (end to end 1.1 ms at 99%)"
void read_section_line(Times& times, const std::string& heading, const char* statistic, std::string_view text) {
  constexpr std::string_view aside = "(end to end ";
  add_time(times, stem_under(heading), statistic, text);
  const std::size_t at = text.find(aside);
  if (at != std::string_view::npos) add_time(times, "end_to_end", statistic, text.substr(at + aside.size()));
}

}  // namespace

std::map<std::string, double> parse_trtexec(std::string_view output) {
  constexpr std::string_view mark = "] [I] ";
  Times times;
  std::string heading;
  for (const std::string& line : split(output, '\n')) {
    const std::size_t start = line.find(mark);
    if (start == std::string::npos) continue;
    const std::string_view text = trim(std::string_view(line).substr(start + mark.size()));
    const std::size_t colon = text.find(':');
    const std::string key(text.substr(0, colon));
    if (colon == std::string_view::npos) {
      heading = key;
      continue;
    }
    const std::string_view rest = trim(text.substr(colon + 1));
    if (rest.starts_with("min = ")) read_row(times, key, rest);
    if (key == "mean") read_section_line(times, heading, "mean", rest);
    if (key == "percentile" && rest.find(" at 99%") != std::string_view::npos)
      read_section_line(times, heading, "99", rest);
  }
  for (const char* name : {"gpu_time_mean", "gpu_time_99", "host_time_mean", "host_time_99"}) {
    if (!times.contains(name)) throw UnknownOutput(fmt::format("it does not give {}", name));
  }
  return times;
}

}  // namespace gpuvet::tools
