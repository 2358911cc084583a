#include "monitor/monitor.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <iterator>
#include <system_error>

namespace gpuvet::monitor {
namespace {

/// The sampler waits for a slow GPU for a second. Only a sampler that is itself stopped or starved is later than this.
constexpr Seconds late_after{3};
/// For a sampler that has only just started, that second may come twice: for the driver, and then for the GPUs.
constexpr Seconds time_for_last_sample{2.5};
/// So that a driver which crashes every sampler is not hammered.
constexpr Seconds least_time_between_starts{5};

Clock::time_point later(Clock::time_point moment, Seconds delay) {
  return moment + std::chrono::duration_cast<Clock::duration>(delay);
}

Sample only_a_problem(const std::string& reason) {
  return {.time = unix_time(), .moment = Clock::now(), .problems = {"nothing is read: " + reason}};
}

}  // namespace

Monitor::Monitor(Settings settings) : settings_(std::move(settings)) {
  start_sampler();
  if (settings_.dcgm) dcgm_.emplace(*settings_.dcgm, settings_.interval);
}

void Monitor::start_sampler() {
  started_ = heard_ = Clock::now();
  sampler_.emplace("gpuvet-sampler", std::vector<std::string>{"run", fmt::format("{}", settings_.interval.count()),
                                                              fmt::format("{}", settings_.window.count())});
}

std::vector<pollfd> Monitor::watched() const {
  std::vector<pollfd> watched;
  if (sampler_) watched.push_back(sampler_->watched());
  if (dcgm_) watched.push_back(dcgm_->watched());
  return watched;
}

Clock::time_point Monitor::overdue_at() const { return later(heard_, settings_.interval + late_after); }

Clock::time_point Monitor::next_update() const {
  if (!sampler_) return later(started_, least_time_between_starts);
  return is_silent_ ? Clock::time_point::max() : overdue_at();
}

std::vector<Sample> Monitor::update() {
  if (dcgm_) dcgm_->update();
  try {
    if (!sampler_ && Clock::now() >= next_update()) start_sampler();
  } catch (const std::system_error& error) {
    return {only_a_problem(error.what())};  // The work that is being watched must go on.
  }
  if (!sampler_) return {};
  std::vector<Sample> samples;
  for (const std::string& line : sampler_->exchange()) {
    auto sample = sample_from_line(line);
    if (!sample) continue;
    if (dcgm_) dcgm_->complete(*sample);
    samples.push_back(std::move(*sample));
  }
  if (!samples.empty()) {
    latest_ = samples.back();
    heard_ = Clock::now();
    is_silent_ = false;
  }
  if (const auto ending = sampler_->ending()) {
    samples.push_back(only_a_problem(*ending));
    sampler_.reset();
    latest_.reset();
  } else if (samples.empty() && !is_silent_ && Clock::now() >= overdue_at()) {
    samples.push_back(only_a_problem("gpuvet-sampler gives no answer"));
    is_silent_ = true;
  }
  return samples;
}

void Monitor::sample_now() {
  if (sampler_) sampler_->send({&order::sample, 1});
}

std::vector<Sample> Monitor::finish() {
  std::vector<Sample> samples;
  const auto until = after(time_for_last_sample);
  const auto wait_while = [&](const auto& condition, Clock::time_point limit) {
    while (sampler_ && !is_silent_ && condition() && Clock::now() < limit) {
      wait_for_any(watched(), limit);
      std::ranges::move(update(), std::back_inserter(samples));
    }
  };
  const auto is_awaited = [&] { return !latest_ || !latest_->is_last; };
  wait_while([&] { return dcgm_ && dcgm_->is_starting(); }, after(time_for_last_sample / 2));
  if (sampler_) sampler_->send({&order::last, 1});
  wait_while(is_awaited, until);
  if (sampler_ && !is_silent_ && is_awaited()) samples.push_back(only_a_problem("gpuvet-sampler gives no answer"));
  return samples;
}

const Sample* Monitor::fresh() const {
  return latest_ && since(latest_->moment) < settings_.interval + late_after ? &*latest_ : nullptr;
}

}  // namespace gpuvet::monitor
