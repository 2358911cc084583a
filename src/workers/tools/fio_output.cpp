#include "workers/tools/fio_output.hpp"

#include <fmt/format.h>

#include "base/json_integer.hpp"
#include "base/text.hpp"
#include "workers/tools/tool.hpp"

namespace gpuvet::tools {
namespace {

const Json& member_of(const Json& object, const std::string& key) {
  const auto found = object.find(key);
  if (found == object.end()) throw UnknownOutput(fmt::format("it lacks \"{}\"", key));
  return *found;
}

double amount_of(const Json& object, const std::string& key) {
  const Json& value = member_of(object, key);
  if (!value.is_number() || value.get<double>() < 0) throw UnknownOutput(fmt::format("\"{}\" is no amount", key));
  return value.get<double>();
}

FioDirection direction_of(const Json& section) {
  FioDirection direction{.iops = amount_of(section, "iops"),
                         .bytes_per_s = amount_of(section, "bw_bytes"),
                         .runtime_ms = amount_of(section, "runtime")};
  if (direction.runtime_ms == 0) throw UnknownOutput("the job was too short for fio to time");
  const Json& percentiles = member_of(member_of(section, "lat_ns"), "percentile");
  for (const std::string name : {"95.0", "99.0", "99.9"}) {
    direction.latency_ns[name] = amount_of(percentiles, name + "00000");
  }
  return direction;
}

}  // namespace

FioResult parse_fio(std::string_view output) {
  // Its warnings come first, on the same stream.
  const std::size_t start = output.starts_with('{') ? 0 : output.find("\n{");
  const auto document = start == std::string_view::npos ? std::nullopt : parse_json(output.substr(start));
  if (!document) throw UnknownOutput("it is not JSON");
  const Json& jobs = member_of(*document, "jobs");
  if (!jobs.is_array() || jobs.size() != 1) throw UnknownOutput("it does not hold exactly one job");
  const Json& job = jobs.front();

  FioResult result{.error = as_integer<int>(member_of(job, "error")).value_or(-1)};
  if (result.error < 0) throw UnknownOutput("\"error\" is no errno");
  if (result.error != 0) return result;
  const Json& block = member_of(member_of(job, "job options"), "bs");
  result.block_bytes = parse_integer(block.is_string() ? block.get<std::string>() : "").value_or(0);
  if (result.block_bytes <= 0) throw UnknownOutput("\"bs\" is no number of bytes");
  for (const char* name : {"read", "write"}) {
    const Json& section = member_of(job, name);
    if (amount_of(section, "io_bytes") > 0) result.directions[name] = direction_of(section);
  }
  if (result.directions.empty()) throw UnknownOutput("the job moved no data");
  return result;
}

}  // namespace gpuvet::tools
