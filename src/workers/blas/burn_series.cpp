#include "workers/blas/burn_series.hpp"

#include <algorithm>
#include <span>

namespace gpuvet::gpu {
namespace {

constexpr Seconds least_window{0.5};
constexpr double max_windows = 2000;
/// For the power to rise, and its sensor to follow.
constexpr Seconds settling{1};
constexpr std::uint64_t harmful_events = clock_event::software_thermal | clock_event::hardware_thermal |
                                         clock_event::hardware_slowdown | clock_event::power_brake;

}  // namespace

BurnSeries::BurnSeries(Seconds burn_time)
    : window_time_(std::max(least_window, burn_time / max_windows)),
      settling_time_(std::min(settling, burn_time / 2)) {}

void BurnSeries::add(Seconds now, double operations, Seconds busy, const std::optional<GpuReading>& reading) {
  Window& window = windows_.back();
  window.operations += operations;
  window.busy += busy;
  if (reading) add_reading(now, *reading);
  if (now - window_start_ < window_time_ || window.operations == 0) return;
  window_start_ = now;
  windows_.emplace_back();
}

void BurnSeries::add_reading(Seconds now, const GpuReading& reading) {
  if (reading.power_w && now >= settling_time_) power_w_.add(*reading.power_w);
  max_temperature_c_ = std::max(max_temperature_c_, reading.temperature_c);
  if (reading.clock_events) throttled_percent_.add((*reading.clock_events & harmful_events) != 0 ? 100 : 0);
  windows_.back().reading = reading;
}

std::optional<sdk::Measurement> BurnSeries::throughput() const {
  std::vector<double> rates;
  Telemetry telemetry;
  for (const Window& window : windows_) {
    if (window.operations == 0) continue;
    rates.push_back(window.operations / window.busy.count() / giga);
    if (window.reading) telemetry.readings.push_back(*window.reading);
  }
  if (rates.empty()) return std::nullopt;
  // Windows are of equal time, so the rate of the whole is their plain mean.
  sdk::Measurement measurement = sdk::summarize(std::move(rates), sdk::Statistic::mean);
  measurement.telemetry = std::move(telemetry);
  return measurement;
}

std::optional<double> BurnSeries::end_ratio() const {
  const std::vector<double> rates = throughput().value_or(sdk::Measurement{}).samples;
  const std::size_t quarter = rates.size() / 4;
  if (quarter == 0) return std::nullopt;
  return 100 * mean(std::span(rates).last(quarter)) / mean(std::span(rates).first(quarter));
}

std::optional<double> BurnSeries::mean_power_w() const { return power_w_.value(); }

std::optional<double> BurnSeries::throttled_percent() const { return throttled_percent_.value(); }

}  // namespace gpuvet::gpu
