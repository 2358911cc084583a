#include "workers/tools/megatron_output.hpp"

#include <fmt/format.h>

#include <map>

#include "base/json_integer.hpp"
#include "base/text.hpp"
#include "workers/tools/tool.hpp"

namespace gpuvet::tools {
namespace {

using NamedCells = std::map<std::string, std::string>;

/// Of "lead | name: value | name: value |".
NamedCells cells_in(const std::string& line) {
  NamedCells cells;
  for (const std::string& cell : split(line, '|')) {
    const std::size_t colon = cell.rfind(':');
    if (colon != std::string::npos) cells.emplace(trim(cell.substr(0, colon)), trim(cell.substr(colon + 1)));
  }
  return cells;
}

double amount_in(const NamedCells& cells, const std::string& name) {
  const auto found = cells.find(name);
  if (found == cells.end()) throw UnknownOutput(fmt::format("a line lacks '{}'", name));
  const double amount = parse_number(found->second).value_or(-1);
  if (amount < 0) throw UnknownOutput(fmt::format("'{}' is '{}'", name, printable(found->second, 80)));
  return amount;
}

/// An int, so that no sum of them overflows.
int count_in(const NamedCells& cells, const std::string& name) {
  const auto count = as_integer<int>(amount_in(cells, name));
  if (!count) throw UnknownOutput(fmt::format("'{}' is '{}'", name, printable(cells.at(name), 80)));
  return *count;
}

/// Of " iteration   3/   5 | ...", which may have a host's name or the time before it.
std::int64_t iteration_of(const std::string& line) {
  const std::string lead = line.substr(0, line.find('|'));
  const std::vector<std::string> words = words_of(lead.substr(0, lead.rfind('/')));
  const bool is_named = words.size() >= 2 && words[words.size() - 2].ends_with("iteration");
  const auto number = is_named ? parse_integer(words.back()) : std::nullopt;
  if (!number) throw UnknownOutput(fmt::format("'{}' is no iteration's number", printable(trim(lead), 80)));
  return *number;
}

void read_iteration(MegatronLog& log, const std::string& line) {
  const NamedCells cells = cells_in(line);
  log.last_iteration = iteration_of(line);
  log.step_ms.push_back(amount_in(cells, "elapsed time per iteration (ms)"));
  if (log.step_ms.back() == 0) throw UnknownOutput("an iteration took no time");
  for (const auto& [name, value] : cells) {
    if (name == "TFLOPs" || name == "throughput per GPU (TFLOP/s/GPU)") {
      log.tflops.push_back(amount_in(cells, name));
    } else if (name.find("FLOP") != std::string::npos) {
      throw UnknownOutput(fmt::format("it has the unknown rate '{}'", printable(name, 80)));
    }
    if (name == "number of skipped iterations") log.skipped_iterations += count_in(cells, name);
    const bool counts_nan = name == "number of nan iterations" && amount_in(cells, name) > 0;
    if (counts_nan || (name == "lm loss" && names_non_finite(value))) log.is_loss_finite = false;
  }
}

void read_memory(MegatronLog& log, const std::string& line) {
  // It divides by 1024 twice, whatever the unit says.
  constexpr double in_gib = 1024;
  if (line.find("memory (MB) |") == std::string::npos) throw UnknownOutput("its memory is not in MB");
  const NamedCells cells = cells_in(line);
  log.allocated_gib.push_back(amount_in(cells, "allocated") / in_gib);
  log.max_allocated_gib.push_back(amount_in(cells, "max allocated") / in_gib);
}

}  // namespace

MegatronLog parse_megatron(std::string_view output) {
  MegatronLog log;
  for (const std::string& line : split(output, '\n')) {
    if (line.find("elapsed time per iteration") != std::string::npos) {
      read_iteration(log, line);
    } else if (line.find("| max allocated") != std::string::npos) {
      read_memory(log, line);
    }
  }
  return log;
}

}  // namespace gpuvet::tools
