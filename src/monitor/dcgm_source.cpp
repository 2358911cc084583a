#include "monitor/dcgm_source.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace gpuvet::monitor {
namespace {

/// dcgm-exporter's own values change every 30 s unless it is told otherwise, and at most a few times a second.
constexpr Seconds least_period{1};
/// A little more than gpuvet-http gives one reading.
constexpr Seconds late_after{5};

}  // namespace

DcgmSource::DcgmSource(const Url& url, Seconds interval)
    : name_(url.origin + url.path),
      period_(std::max(interval, least_period)),
      client_("gpuvet-http", {"read", url.origin, url.path, fmt::format("{}", period_.count())}) {}

void DcgmSource::update() {
  for (const std::string& line : client_.exchange()) {
    latest_ = parse_json(line).value_or(Json::object());
    heard_ = Clock::now();
  }
}

std::string DcgmSource::trouble(const Sample& sample) const {
  if (const auto ending = client_.ending()) return *ending;
  if (since(heard_) > period_ + late_after || (is_starting() && sample.is_last)) {
    return "it gives no whole answer in time";
  }
  if (is_starting()) return {};
  if (!latest_.contains("gpus")) return field_or<std::string>(latest_, "error", "its answer is garbled");
  const auto is_there = [&](const GpuSample& gpu) { return gpu.uuid.empty() || latest_.at("gpus").contains(gpu.uuid); };
  if (sample.gpus.empty() || std::ranges::any_of(sample.gpus, is_there)) return {};
  return "it has no DCGM_FI_PROF_ series for any GPU of this machine";
}

void DcgmSource::complete(Sample& sample) const {
  if (const std::string reason = trouble(sample); !reason.empty()) {
    sample.problems.push_back(fmt::format("no activity comes from {}: {}", name_, reason));
    return;
  }
  if (is_starting()) return;
  for (GpuSample& gpu : sample.gpus) {
    const auto theirs = latest_.at("gpus").find(gpu.uuid);
    // DCGM goes on serving its last values for a GPU that has stopped answering.
    if (theirs == latest_.at("gpus").end() || !gpu.problem.empty()) continue;
    for (std::size_t place = first_activity; place < quantities.size(); ++place) {
      auto& value = gpu.values.all.at(place);
      if (!value) value = optional_field<double>(*theirs, std::string(quantities.at(place).key).c_str());
    }
  }
}

}  // namespace gpuvet::monitor
