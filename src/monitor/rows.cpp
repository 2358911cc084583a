#include "monitor/rows.hpp"

#include <fmt/format.h>

#include <cmath>
#include <ctime>
#include <iterator>

#include "base/error.hpp"
#include "base/json.hpp"

namespace gpuvet::monitor {
namespace {

/// Readers skip what they do not know, so additions do not raise it.
constexpr int row_format = 1;

std::string date_text(double time, decltype(&gmtime_r) convert) {
  const auto seconds = static_cast<std::time_t>(time);
  std::tm parts{};
  if (convert(&seconds, &parts) == nullptr) throw_errno("cannot read the time");
  return fmt::format("{}-{:02}-{:02} {:02}:{:02}:{:02}", parts.tm_year + 1900, parts.tm_mon + 1, parts.tm_mday,
                     parts.tm_hour, parts.tm_min, parts.tm_sec);
}

double to_thousandths(double value) { return std::round(value * 1000) / 1000; }

void add_traffic(std::string& row, const LinkSample& link, std::string_view way, const Traffic& traffic) {
  if (!traffic.bytes_a_second) return;
  const std::string key = fmt::format("{}{}{}_{}_bw", link.device, link.port.empty() ? "" : "_port", link.port, way);
  fmt::format_to(std::back_inserter(row), ",{}:{:.6g}", dump_json(key), *traffic.bytes_a_second / mebibyte);
}

std::string percent_cell(std::optional<double> part, std::optional<double> whole) {
  return part && whole && *whole > 0 ? fmt::format(",{:.1f}", 100 * *part / *whole) : ",";
}

}  // namespace

// Written as text, since building a Json object takes time in the square of its keys.
std::string jsonl_row(const Sample& sample) {
  std::string row = fmt::format(R"({{"time":"{}","timestamp":{:.3f},"format":{})", date_text(sample.time, gmtime_r),
                                sample.time, row_format);
  const auto add = [&](std::string_view key, std::string_view suffix, const std::optional<double>& value) {
    if (value) fmt::format_to(std::back_inserter(row), R"(,"{}{}":{})", key, suffix, to_thousandths(*value));
  };
  const HostSample& host = sample.host;
  if (host.cpu_share && host.cpus) add("cpu_usage", "", *host.cpu_share * *host.cpus * 100);
  add("cpu_count", "", host.cpus);
  add("mem_used", "", host.memory_used_bytes);
  add("mem_total", "", host.memory_total_bytes);
  for (const LinkSample& link : host.links) {
    add_traffic(row, link, "receive", link.received);
    add_traffic(row, link, "transmit", link.sent);
  }
  for (const GpuSample& gpu : sample.gpus) {
    const std::string suffix = fmt::format(":{}", gpu.index);
    if (!gpu.uuid.empty()) row += fmt::format(R"(,"gpu_uuid{}":{})", suffix, dump_json(gpu.uuid));
    for (std::size_t place = 0; place < quantities.size(); ++place) {
      add(quantities.at(place).key, suffix, gpu.values.all.at(place));
    }
  }
  if (!sample.problems.empty()) row += R"(,"problems":)" + dump_json(sample.problems);
  return row + "}\n";
}

std::string csv_header(std::size_t gpus) {
  std::string header = "Timestamp,RAM_Usage (%),CPU_Usage (%)";
  for (std::size_t index = 0; index < gpus; ++index) {
    header += fmt::format(",GPU{0}_Usage (%),GPU{0}_Memory_Usage (%),GPU{0}_Temperature (C)", index);
  }
  return header + '\n';
}

std::string csv_row(const Sample& sample, std::size_t gpus) {
  const auto milliseconds = static_cast<int>((sample.time - std::floor(sample.time)) * 1000);
  std::string row = fmt::format("{}.{:03}", date_text(sample.time, localtime_r), milliseconds);
  row += percent_cell(sample.host.memory_used_bytes, sample.host.memory_total_bytes);
  row += percent_cell(sample.host.cpu_share, 1);
  for (std::size_t index = 0; index < gpus; ++index) {
    const GpuValues values = index < sample.gpus.size() ? sample.gpus[index].values : GpuValues{};
    row += percent_cell(values[Quantity::usage], 100);
    row += percent_cell(values[Quantity::memory_used], values[Quantity::memory_total]);
    const auto& temperature = values[Quantity::temperature];
    row += temperature ? fmt::format(",{:.1f}", *temperature) : ",";
  }
  return row + '\n';
}

}  // namespace gpuvet::monitor
