#include "workers/rocm/blas_bench.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "base/text.hpp"
#include "protocol/return_code.hpp"

namespace gpuvet::rocm {
namespace {

using tools::UnknownOutput;
using Row = std::map<std::string, std::string>;

/// Both figures are printed to six digits, and come from one measurement.
constexpr double most_disagreement = 0.01;

/// The one row, by its columns in lower case. Releases add columns anywhere, so none is taken by its place.
Row only_row(const std::string& output, const std::string& rate_column) {
  std::vector<std::string> lines = split(lower_case(output), '\n');
  std::erase_if(lines, [](const std::string& line) { return trim(line).empty(); });
  const auto is_header = [&](const std::string& line) { return std::ranges::count(split(line, ','), rate_column) > 0; };
  const auto header = std::ranges::find_if(lines, is_header);
  if (header == lines.end()) {
    throw UnknownOutput(fmt::format("it has no column {}, and ends with '{}'", rate_column,
                                    lines.empty() ? "" : printable(trim(lines.back()), 120)));
  }
  if (std::ranges::count_if(lines, is_header) > 1) throw UnknownOutput("it has several tables");
  const std::vector<std::string> names = split(*header, ',');
  const std::vector<std::string> values =
      header + 1 == lines.end() ? std::vector<std::string>{} : split(header[1], ',');
  if (values.size() != names.size()) {
    throw UnknownOutput(
        fmt::format("its table has {} and {}", counted(names.size(), "column"), counted(values.size(), "value")));
  }
  Row row;
  for (std::size_t i = 0; i < names.size(); ++i) row.emplace(trim(names[i]), trim(values[i]));
  return row;
}

double positive_in(const Row& row, const std::string& column) {
  const auto cell = row.find(column);
  if (cell == row.end()) throw UnknownOutput("it has no column " + column);
  const double value = parse_number(cell->second).value_or(0);
  if (value <= 0) throw UnknownOutput(fmt::format("its {} is '{}'", column, printable(cell->second, 40)));
  return value;
}

double rate_in(const std::string& output, const std::string& rate_column, const gpu::GemmShape& shape) {
  Row row = only_row(output, rate_column);
  row.emplace("batch_count", "1");
  for (const auto& [column, asked] :
       {std::pair{"m", shape.m}, {"n", shape.n}, {"k", shape.k}, {"batch_count", shape.matrices()}}) {
    if (positive_in(row, column) == static_cast<double>(asked)) continue;
    throw UnknownOutput(fmt::format("its {} is {}, and {} was asked for", column, row.at(column), asked));
  }
  const double rate = positive_in(row, rate_column);
  const double by_time = shape.operations() / (positive_in(row, "us") / mega) / giga;
  if (std::abs((rate / by_time) - 1) > most_disagreement) {
    throw UnknownOutput(fmt::format("it gives {:g} GFLOPS, and a time that makes {:g}", rate, by_time));
  }
  return rate;
}

}  // namespace

double run_blas_bench(sdk::Job& job, const fs::path& program, const gpu::GemmShape& shape,
                      const std::vector<std::string>& options) {
  std::vector<std::string> arguments{
      program, "-m", std::to_string(shape.m), "-n", std::to_string(shape.n), "-k", std::to_string(shape.k)};
  if (shape.batch > 0) arguments.insert(arguments.end(), {"--batch_count", std::to_string(shape.batch)});
  arguments.insert(arguments.end(), options.begin(), options.end());
  job.start_together();
  const tools::Outcome outcome = tools::run_tool(job, {.arguments = arguments, .timeout = program_timeout});
  outcome.require_success(return_code::tool_failed);
  try {
    return rate_in(outcome.output, replace_all(program.filename().string(), "-bench", "-gflops"), shape);
  } catch (const UnknownOutput& error) {
    throw tools::unreadable(program.filename().string(), error);
  }
}

}  // namespace gpuvet::rocm
