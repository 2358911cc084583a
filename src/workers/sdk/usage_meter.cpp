#include "workers/sdk/usage_meter.hpp"

#include <algorithm>
#include <condition_variable>
#include <mutex>
#include <vector>

#include "base/stats.hpp"
#include "machine/gpu_sensor.hpp"

namespace gpuvet::sdk {
namespace {

/// The power reading and the energy counter change about this often.
constexpr Seconds sensor_period{0.1};
/// With fewer, one swing of the clock under the power limit would decide the mean.
constexpr std::size_t least_readings = 4;
/// In less, the counter's steps are as large as the energy itself.
constexpr Seconds least_time_for_energy{0.2};
/// Letting go of a GPU that nothing else holds takes the driver about a second.
constexpr Seconds time_to_finish{2};

struct PowerReading {
  Clock::time_point time;
  double watts;
};

/// For a GPU with no energy counter. None if the readings do not cover the time.
std::optional<double> integral_of(const std::vector<PowerReading>& readings, Seconds whole) {
  constexpr double least_cover = 0.9;
  if (readings.size() < 2 || readings.back().time - readings.front().time < whole * least_cover) return std::nullopt;
  double joules = 0;
  for (std::size_t i = 1; i < readings.size(); ++i) {
    joules +=
        (readings[i].watts + readings[i - 1].watts) / 2 * Seconds(readings[i].time - readings[i - 1].time).count();
  }
  return joules;
}

}  // namespace

struct UsageMeter::Shared {
  std::mutex mutex;
  std::condition_variable changed;
  bool is_asked = false;
  bool is_stopping = false;
  Clock::time_point give_up_at;
  bool has_ended = false;
  Seconds power_lag{0};
  std::vector<PowerReading> power;
  std::optional<GpuUsage> result;
};

UsageMeter::UsageMeter(const std::string& uuid)
    : shared_(std::make_shared<Shared>()), thread_([uuid, shared = shared_] {
        follow(uuid, *shared);
        const std::scoped_lock lock(shared->mutex);
        shared->has_ended = true;
        shared->changed.notify_all();
      }) {}

void UsageMeter::follow(const std::string& uuid, Shared& shared) {
  const auto sensor = machine::GpuSensor::open(uuid);
  if (!sensor) {
    const std::scoped_lock lock(shared.mutex);
    shared.result.emplace();
    return;
  }
  // A slice shares its card's sensors with the other slices.
  const bool has_own_power = !sensor->uuid().starts_with("MIG-");
  const auto start = Clock::now();
  const auto first_count = sensor->energy_j();
  // One period for the reading to be renewed, and one for the time that it is a mean of.
  const Seconds lag = sensor_period + std::max(sensor_period, sensor->power_averaging());
  GpuUsage usage;
  for (bool is_last = false;;) {
    usage.peak_memory_bytes = std::max(usage.peak_memory_bytes, sensor->used_memory_bytes());
    const auto watts = has_own_power ? sensor->power_w() : std::nullopt;
    std::unique_lock lock(shared.mutex);
    shared.power_lag = lag;
    if (watts) shared.power.push_back({Clock::now(), *watts});
    if (is_last) break;
    shared.changed.wait_for(lock, sensor_period, [&] { return shared.is_asked || shared.is_stopping; });
    shared.is_asked = false;
    is_last = shared.is_stopping;
  }
  const double counted = first_count ? sensor->energy_j().value_or(0) - first_count.value_or(0) : 0;
  const Seconds time = since(start);
  const std::scoped_lock lock(shared.mutex);
  if (has_own_power && time >= least_time_for_energy) {
    usage.energy_j = counted > 0 ? counted : integral_of(shared.power, time);
    usage.energy_margin_j = usage.energy_j.value_or(0) * (sensor_period / time);
  }
  shared.result = usage;
}

void UsageMeter::look_now() {
  const std::scoped_lock lock(shared_->mutex);
  shared_->is_asked = true;
  shared_->changed.notify_all();
}

std::optional<double> UsageMeter::mean_power(const LoadSpan& load) const {
  const std::scoped_lock lock(shared_->mutex);
  std::vector<double> watts;
  for (auto reading = shared_->power.rbegin(); reading != shared_->power.rend(); ++reading) {
    if (reading->time < load.from || reading->time - load.began < shared_->power_lag) break;
    if (reading->time <= load.to) watts.push_back(reading->watts);
  }
  return watts.size() < least_readings ? std::nullopt : std::optional(mean(watts));
}

void UsageMeter::stop() {
  const std::scoped_lock lock(shared_->mutex);
  if (!shared_->is_stopping) shared_->give_up_at = after(time_to_finish);
  shared_->is_stopping = true;
  shared_->changed.notify_all();
}

std::optional<GpuUsage> UsageMeter::finish() {
  stop();
  std::unique_lock lock(shared_->mutex);
  if (thread_.joinable()) {
    const bool has_ended = shared_->changed.wait_until(lock, shared_->give_up_at, [&] { return shared_->has_ended; });
    has_ended ? thread_.join() : thread_.detach();
  }
  return shared_->result;
}

bool UsageMeter::is_in_driver() const {
  const std::scoped_lock lock(shared_->mutex);
  return !shared_->has_ended;
}

}  // namespace gpuvet::sdk
