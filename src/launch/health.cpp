#include "launch/health.hpp"

#include <algorithm>

#include "base/environment.hpp"
#include "launch/survey.hpp"
#include "machine/health_history.hpp"
#include "machine/host_facts.hpp"

namespace gpuvet::launch {
namespace {

using machine::HealthReading;

bool is_waiting(const HealthReading& reading) { return reading.state == HealthReading::State::waiting; }

class Reader {
 public:
  explicit Reader(const machine::HealthPolicy& policy)
      : health_{.policy = policy,
                .boot_id = machine::read_boot_id(),
                .start_time = machine::seconds_since_boot(),
                .in_container = machine::in_container(),
                .gpus_selected = environment_variable("CUDA_VISIBLE_DEVICES").has_value(),
                .readings = {{.check = "reader",
                              .state = HealthReading::State::waiting,
                              .reason = "starting gpuvet-health"}}},
        informant_("gpuvet-health", {dump_json(to_json(policy))}, [this](const Json& line) { take(line); }) {}
  Reader(const Reader&) = delete;
  Reader& operator=(const Reader&) = delete;
  ~Reader() = default;

  Informant& informant() { return informant_; }

  bool has_read(const machine::Inventory& inventory) const {
    return std::ranges::none_of(health_.readings, [&](const HealthReading& reading) {
      const auto is_it = [&](const machine::Gpu& gpu) { return !gpu.index || gpu.index == reading.gpu; };
      return is_waiting(reading) &&
             (!reading.gpu || !inventory.unfinished.empty() || std::ranges::any_of(inventory.gpus, is_it));
    });
  }

  /// After Informant::hear().
  machine::Health finish(Clock::time_point deadline) {
    const Seconds listened = std::min(Clock::now(), deadline) - start_;
    for (HealthReading& reading : health_.readings) {
      if (!is_waiting(reading)) continue;
      reading.seconds = std::max(listened.count() - reading.seconds, 0.0);
      if (informant_.has_ended()) health_.crash = informant_.ending();
    }
    health_.time = machine::seconds_since_boot();
    return std::move(health_);
  }

 private:
  void take(const Json& line) {
    HealthReading reading = machine::health_reading_from_json(line);
    if (is_waiting(reading)) reading.seconds = since(start_).count();  // Until finish(), when the wait began.
    health_.put(std::move(reading));
  }

  Clock::time_point start_ = Clock::now();
  machine::Health health_;
  Informant informant_;
};

}  // namespace

machine::Health read_health(const machine::HealthPolicy& policy, const machine::Inventory& inventory, Seconds limit,
                            Interrupts& interrupts) {
  const auto deadline = after(limit);
  Reader reader(policy);
  Informant::hear({&reader.informant()}, limit, interrupts, [&] { return reader.has_read(inventory); });
  return reader.finish(deadline);
}

SurveyedHealth survey_and_read_health(const machine::HealthPolicy& policy, Seconds limit, Interrupts& interrupts) {
  const auto deadline = after(limit);
  Survey survey(policy.skipped.contains("cuda") ? SurveyScope::granted_without_cuda : SurveyScope::granted);
  Reader reader(policy);
  Informant::hear({&survey.informant(), &reader.informant()}, limit, interrupts,
                  [&] { return survey.is_over() && reader.has_read(survey.inventory()); });
  return {.inventory = survey.inventory(), .health = reader.finish(deadline)};
}

}  // namespace gpuvet::launch
