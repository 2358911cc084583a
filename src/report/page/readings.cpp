#include "report/page/readings.hpp"

#include <algorithm>
#include <array>
#include <cctype>
#include <cmath>
#include <map>
#include <ranges>
#include <set>

#include "base/stats.hpp"
#include "base/text.hpp"
#include "judge/subject.hpp"

namespace gpuvet::page {
namespace {

constexpr std::size_t least_points = 3;
constexpr std::size_t least_samples = 5;
constexpr std::size_t most_curves = 60;
constexpr std::int64_t most_peers = 128;
/// A curve whose ends are further apart than this gets a logarithmic axis.
constexpr double wide_x = 7;
constexpr double wide_y = 1000;

/// A run of digits in a name.
struct Number {
  std::size_t start;
  std::size_t size;
  double value;
  /// The word before it: "gpu" in "gpu3" and in "gpu_3". It stands for the second number of "numa_0_1" too.
  std::string word;
  /// Whether it is part of that word, as in "fp16".
  bool is_joined;
};

bool is_letter(char letter) { return std::isalpha(static_cast<unsigned char>(letter)) != 0; }

std::vector<Number> numbers_in(const std::string& name) {
  std::vector<Number> numbers;
  for (std::size_t end = 0, start = 0; (start = name.find_first_of("0123456789", end)) != std::string::npos;) {
    const std::size_t last_end = end;
    end = std::min(name.find_first_not_of("0123456789.", start), name.size());
    const bool is_joined = start > 0 && is_letter(name[start - 1]);
    const std::size_t word_end = is_joined || start == 0 ? start : start - 1;
    std::size_t word_start = word_end;
    while (word_start > 0 && is_letter(name[word_start - 1])) --word_start;
    std::string word = name.substr(word_start, word_end - word_start);
    if (!numbers.empty() && last_end + 1 == start && numbers.back().word == "numa") word = "numa";
    const auto value = parse_number(name.substr(start, end - start));
    if (!value || !can_be_drawn(*value) || (end < name.size() && is_letter(name[end]))) continue;
    numbers.push_back({start, end - start, *value, word, is_joined});
  }
  return numbers;
}

/// `numbers` are in their order in the name.
std::string starred(std::string name, const std::vector<Number>& numbers) {
  for (const Number& number : numbers | std::views::reverse) name.replace(number.start, number.size, "*");
  return name;
}

std::vector<Number> numbers_after(const std::string& name, std::string_view word) {
  std::vector<Number> numbers = numbers_in(name);
  std::erase_if(numbers, [&](const Number& number) { return number.word != word; });
  return numbers;
}

/// One way to see a reading as a point of a curve.
struct Place {
  std::string curve;
  std::string x_name;
  double x;
};

std::vector<Place> places_of(const Reading& reading) {
  const std::string name = reading.key + '/' + without_gpu(reading.metric);
  std::vector<Number> numbers = numbers_in(name);
  std::erase_if(numbers, [](const Number& number) {
    return (number.is_joined && number.word != "sm") || number.word == "numa" || number.word == "part";
  });
  // "<type>_<batch>_<m>_<n>_<k>_flops" varies in all at once, and its rate goes by the work in a call.
  if (reading.key.ends_with("lt-gemm") || reading.key.find("lt-gemm:") != std::string::npos) {
    if (numbers.size() < 4) return {};
    numbers.erase(numbers.begin(), numbers.end() - 4);
    const double work = 2e-9 * std::max(numbers[0].value, 1.0) * numbers[1].value * numbers[2].value * numbers[3].value;
    if (!can_be_drawn(work)) return {};
    return {{starred(name, numbers), "GFLOP in a call", work}};
  }
  std::vector<Place> places;
  for (const Number& number : numbers) {
    const bool is_size = number.word.empty() || number.word == "bw" || number.word == "lat" ||
                         (number.word.starts_with("all") && number.start > reading.key.size());
    places.push_back(
        {starred(name, {number}), number.word == "sm" ? "SM" : (is_size ? "size" : number.word), number.value});
  }
  return places;
}

bool can_be_on_curve(const Reading& reading) {
  return can_be_drawn(reading.value) && reading.unit != "count" && reading.unit != "flag" &&
         !reading.metric.starts_with("usage_") && !reading.metric.ends_with("_ratio") &&
         reading.metric != "return_code" && numbers_after(reading.metric, "gpu").size() < 2;
}

struct Sweep {
  std::string x_name;
  std::set<double> xs;
  std::map<std::string, std::map<double, std::vector<const Reading*>>, NaturalOrder> parts;
};

Chart curve_of(const std::string& name, const Sweep& sweep) {
  Chart chart{.title = name, .x_name = sweep.x_name};
  std::vector<double> ys;
  for (const auto& [part, points] : sweep.parts) {
    Series& series = chart.series.emplace_back(Series{part});
    for (const auto& [x, readings] : points) {
      std::vector<double> values;
      for (const Reading* reading : readings) values.push_back(reading->value);
      ys.push_back(quantile(values, readings.front()->quantile));
      series.points.push_back({x, ys.back()});
      chart.unit = readings.front()->unit;
    }
  }
  const double first = *sweep.xs.begin();
  if (first > 0 && *sweep.xs.rbegin() > wide_x * first && sweep.x_name != "SM") {
    const bool are_binary =
        std::ranges::all_of(sweep.xs, [](double x) { return std::exp2(std::round(std::log2(x))) == x; });
    chart.x_scale = are_binary ? Scale::binary_log : Scale::decimal_log;
  }
  const auto [low, high] = std::ranges::minmax(ys);
  if (low > 0 && high > wide_y * low) {
    chart.y_scale = Scale::decimal_log;
  } else {
    // From zero, or nearly level lines would look like faults; a slow SM is only a few percent.
    chart.y_reach = {sweep.x_name == "SM" ? 0.9 * low : 0};
  }
  return chart;
}

using Cells = std::map<std::pair<int, int>, std::vector<double>>;

Html matrix_of(const std::string& name, const std::string& unit, const char* thing, const Cells& cells) {
  std::set<int> rows;
  std::set<int> columns;
  std::vector<double> links;
  for (const auto& [place, values] : cells) {
    rows.insert(place.first);
    columns.insert(place.second);
    if (place.first != place.second) links.push_back(median(values));
  }
  if (rows.size() < 2 || columns.size() < 2 || links.empty()) return {};
  const double usual = median(links);

  Table table{.name = name, .headings = {thing}, .style = "matrix"};
  for (const int column : columns) table.headings.push_back(fmt::format(">{}", column));
  for (const int row : rows) {
    std::vector<Html> line{html("<th>{}</th>", row)};
    for (const int column : columns) {
      const auto found = cells.find({row, column});
      if (found == cells.end()) {
        line.push_back(text_cell("–"));
        continue;
      }
      const double value = median(found->second);
      const double off = row == column || usual == 0 ? 0 : std::abs(value / usual - 1);
      const auto shade = std::ranges::count_if(std::array{0.03, 0.1, 0.25}, [&](double step) { return off >= step; });
      line.push_back(html(R"(<td class="number shade{}" data-value="{}">{}</td>)", shade, value, number_text(value)));
    }
    table.add(line);
  }
  return html("<figure><figcaption>{}{}</figcaption>{}</figure>", name, unit.empty() ? "" : " (" + unit + ")",
              table.markup());
}

}  // namespace

std::string part_of(const machine::Inventory& inventory, const PlannedJob& job, const std::string& device) {
  const std::string& uuid = device.empty() ? job.device : device;
  if (uuid.empty() && job.proc_num > 1) return fmt::format("rank {}", job.rank);
  return judge::subject_name(inventory, uuid);
}

std::string test_of(const std::string& key) {
  const std::size_t at = key.rfind("part=");
  const bool is_part = at != std::string::npos && at > 0 && (key[at - 1] == ':' || key[at - 1] == ',') &&
                       parse_integer(key.substr(at + 5));
  return is_part ? key.substr(0, at - 1) : key;
}

std::string without_gpu(const std::string& metric) { return starred(metric, numbers_after(metric, "gpu")); }

std::vector<Chart> sweep_curves(const std::vector<Reading>& readings) {
  std::map<std::string, Sweep, NaturalOrder> sweeps;
  for (const Reading& reading : readings) {
    if (!can_be_on_curve(reading)) continue;
    for (const Place& place : places_of(reading)) {
      Sweep& sweep = sweeps[place.curve];
      sweep.x_name = place.x_name;
      sweep.xs.insert(place.x);
      sweep.parts[reading.part][place.x].push_back(&reading);
    }
  }
  std::vector<Chart> charts;
  for (const auto& [name, sweep] : sweeps) {
    if (sweep.xs.size() >= least_points && charts.size() < most_curves) charts.push_back(curve_of(name, sweep));
  }
  return charts;
}

std::vector<Chart> burn_curves(const results::NodeResults& node) {
  std::map<std::string, std::map<std::string, std::vector<Point>, NaturalOrder>> burns;
  for (const results::JobResult& result : node.jobs) {
    if (result.job.benchmark != "gpu-burn") continue;
    for (const Figure& figure : result.figures) {
      if (!figure.metric.ends_with("_flops") || figure.samples.size() < 2) continue;
      auto& points = burns[without_gpu(figure.metric)][part_of(node.inventory, result.job, figure.device)];
      for (const double sample : figure.samples)
        points.push_back({static_cast<double>(points.size() + 1), sample / 1e3});
    }
  }
  std::vector<Chart> charts;
  for (auto& [metric, parts] : burns) {
    Chart& chart = charts.emplace_back(Chart{
        .title = "gpu-burn/" + metric, .unit = "TFLOPS", .x_name = "samples, in the order taken", .y_reach = {0}});
    for (auto& [part, points] : parts) chart.series.push_back({part, std::move(points)});
  }
  return charts;
}

Html peer_matrices(const std::vector<Reading>& readings) {
  struct Matrix {
    std::string unit;
    const char* thing;
    Cells cells;
  };
  std::map<std::string, Matrix> matrices;
  for (const Reading& reading : readings) {
    if (!can_be_drawn(reading.value) || reading.quantile != 0.5 || reading.metric.starts_with("usage_")) continue;
    for (const auto& [word, thing] : {std::pair{"gpu", "GPU"}, {"numa", "NUMA"}}) {
      const std::vector<Number> ends = numbers_after(reading.metric, word);
      if (ends.size() != 2 || std::max(ends[0].value, ends[1].value) >= most_peers) continue;
      Matrix& matrix = matrices[reading.key + '/' + starred(reading.metric, ends)];
      matrix.unit = reading.unit;
      matrix.thing = thing;
      matrix.cells[{static_cast<int>(ends[0].value), static_cast<int>(ends[1].value)}].push_back(reading.value);
    }
  }
  Html all;
  for (const auto& [name, matrix] : matrices) all += matrix_of(name, matrix.unit, matrix.thing, matrix.cells);
  return all.empty() ? all : html(R"(<div class="charts">{}</div>)", all);
}

std::vector<Distribution> distributions(const results::NodeResults& node) {
  std::vector<Distribution> all;
  std::map<std::string, std::size_t> places;
  for (const results::JobResult& result : node.jobs) {
    for (const Figure& figure : result.figures) {
      std::vector<double> samples = figure.samples;
      std::erase_if(samples, std::not_fn(can_be_drawn));
      const bool is_detail = !numbers_after(figure.metric, "sm").empty() || figure.metric.ends_with("_ratio") ||
                             numbers_after(figure.metric, "gpu").size() > 1;
      if (samples.size() < least_samples || is_detail) continue;
      const std::string title = test_of(result.job.key) + '/' + without_gpu(figure.metric);
      const auto [place, is_new] = places.emplace(title, all.size());
      if (is_new) all.push_back({title, figure.unit});
      auto& parts = all[place->second].parts;
      const std::string part = part_of(node.inventory, result.job, figure.device);
      const auto same = std::ranges::find_if(parts, [&](const auto& one) { return one.first == part; });
      std::ranges::copy(samples,
                        std::back_inserter((same != parts.end() ? *same : parts.emplace_back(part, 0)).second));
    }
  }
  return all;
}

}  // namespace gpuvet::page
