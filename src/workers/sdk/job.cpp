#include "workers/sdk/job.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/error.hpp"
#include "machine/numa.hpp"
#include "protocol/return_code.hpp"
#include "workers/sdk/channel.hpp"
#include "workers/sdk/gpu_watch.hpp"
#include "workers/sdk/usage.hpp"

namespace gpuvet::sdk {
namespace {

/// The UUID's hexadecimal part, which CUDA and NVML agree on.
std::string_view without_prefix(std::string_view uuid) {
  return uuid.starts_with("GPU-") || uuid.starts_with("MIG-") ? uuid.substr(4) : uuid;
}

/// Bursts and best-of values leave out time in which the GPU drew power. A loop that stops once it is precise would
/// have a power in one run and none in the next.
bool is_kept_up(const Sampling& sampling) {
  return sampling.statistic == Statistic::rate &&
         (sampling.steps || sampling.duration || sampling.min_sampling_share > 0);
}

}  // namespace

Job::Job(const BenchmarkSpec& benchmark, Request request, Channel& channel)
    : benchmark_(benchmark), request_(std::move(request)), channel_(channel), usage_(std::make_unique<Usage>()) {}

Job::~Job() = default;

const Json& Job::parameter(const char* name) const { return request_.parameters.at(name); }

Sampling Job::sampling(const char* warmup_name, const char* steps_name) const {
  const Json& given = request_.parameters;
  Sampling sampling{.warmup_steps = optional_field<std::int64_t>(given, warmup_name),
                    .steps = optional_field<std::int64_t>(given, steps_name)};
  if (const double seconds = field_or(given, "duration", 0.0); seconds > 0) sampling.duration = Seconds(seconds);
  if (const auto percent = optional_field<double>(given, "tolerance")) sampling.tolerance = *percent / 100;
  if (const auto seconds = optional_field<double>(given, "max_time")) sampling.max_time = Seconds(*seconds);
  return sampling;
}

std::string Job::watch(const std::string& uuid, const std::string& peer) {
  const auto known = std::ranges::find(watches_, without_prefix(uuid),
                                       [](const auto& watch) { return without_prefix(watch->uuid()); });
  watch_ = known != watches_.end() ? known->get() : watches_.emplace_back(std::make_unique<GpuWatch>(uuid)).get();
  peer_ = peer;
  usage_->add(watch_->uuid());
  return watch_->uuid();
}

void Job::unwatch() {
  watch_ = nullptr;
  peer_.clear();
}

void Job::start_together() {
  if (std::exchange(started_, true)) return;
  channel_.send(Ready{.time = unix_time()});
  if (request_.wait_for_go) channel_.wait_for_go();
  checkpoint();
  usage_->start();
}

Measurement Job::sample(const std::string& label, const Sampling& sampling, const Step& step) {
  start_together();
  progress(label);
  LoopHooks hooks{.checkpoint = [this] { checkpoint(); }};
  if (sampling.agreed_clock) hooks.now = sampling.agreed_clock;
  if (watch_ == nullptr) return run_loop(sampling, step, hooks);
  GpuWatch::Recording recording(*watch_);
  usage_->look_now();
  LoadSpan load{.began = Clock::now(), .from = Clock::time_point::max()};
  hooks.sampled = [&] {
    recording.mark();
    load.to = Clock::now();
    load.from = std::min(load.from, load.to);
  };
  Measurement measurement = run_loop(sampling, step, hooks);
  // Work between two GPUs draws power on both.
  if (is_kept_up(sampling) && peer_.empty()) measurement.power_w = usage_->mean_power(watch_->uuid(), load);
  measurement.telemetry = recording.finish();
  return measurement;
}

Measurement Job::measure(const std::string& metric, const Sampling& sampling, const Step& step) {
  Measurement measurement = sample(metric, sampling, step);
  report(metric, measurement);
  return measurement;
}

void Job::report(const std::string& metric, const Measurement& measurement, const std::string& reduce) {
  const MetricSpec* declared = benchmark_.find_metric(metric);
  if (declared == nullptr) throw std::logic_error(fmt::format("{} declares no metric '{}'", benchmark_.name, metric));
  const Figure figure{.metric = metric,
                      .value = measurement.value,
                      .unit = declared->unit,
                      .better = declared->better,
                      .interval = measurement.interval,
                      .samples = measurement.samples,
                      .telemetry = measurement.telemetry,
                      .reduce = reduce};
  report(figure);
  if (measurement.power_w && is_rate(figure.unit) && std::isfinite(figure.value)) {
    report(per_watt(figure, *measurement.power_w));
  }
}

void Job::report(Figure figure) {
  const auto is_finite = [](double value) { return std::isfinite(value); };
  if (!is_finite(figure.value) || !std::ranges::all_of(figure.samples, is_finite)) {
    problem(return_code::invalid_result, fmt::format("{} is not a finite number", figure.metric));
    return;
  }
  if (figure.interval && !is_finite(figure.interval->half_width())) figure.interval.reset();
  figure.run = run_;
  if (watch_ != nullptr) figure.device = watch_->uuid();
  figure.peer = peer_;
  usage_->claim(figure.metric);
  channel_.send(figure);
}

void Job::report_usage() {
  for (Figure& figure : usage_->finish()) {
    figure.run = run_;
    if (usage_->claim(figure.metric)) channel_.send(figure);
  }
  usage_->forget_names();
}

void Job::note(const std::string& message) { channel_.send(Note{.message = message}); }

void Job::progress(const std::string& message) { channel_.send(Progress{.message = message}); }

void Job::mismatch(const std::string& message, std::uint64_t count, Json detail) {
  channel_.send(Mismatch{.message = message,
                         .device = watch_ != nullptr ? watch_->uuid() : "",
                         .peer = peer_,
                         .count = count,
                         .detail = std::move(detail)});
}

void Job::answer(const std::string& name, std::uint64_t digest) {
  channel_.send(Answer{
      .name = name, .digest = fmt::format("{:016x}", digest), .device = watch_ != nullptr ? watch_->uuid() : ""});
}

void Job::problem(int return_code, const std::string& message, const Situation& situation) {
  channel_.send(Problem{.return_code = return_code,
                        .message = message,
                        .device = watch_ != nullptr ? watch_->uuid() : "",
                        .situation = situation});
}

void Job::attempt(const std::string& name, const std::function<void()>& part) {
  try {
    part();
  } catch (const JobError& error) {
    problem(error.return_code(), fmt::format("{}: {}", name, error.what()), error.situation());
  }
}

void Job::checkpoint() {
  if (channel_.cancelled()) throw Cancelled();
}

void Job::execute(const std::function<void(Job&)>& run) {
  try {
    std::optional<machine::NumaBinding> binding;
    if (const auto node = find<int>("numa"); node && !binding.emplace(*node).took_effect()) {
      note(fmt::format("this machine does not allow binding to NUMA node {}", *node));
    }
    for (run_ = 0; run_ < integer("run_count"); ++run_) {
      if (started_) usage_->start();
      run(*this);
      report_usage();
    }
  } catch (const Cancelled&) {
    problem(return_code::interrupted, "cancelled before it had finished");
  } catch (const JobError& error) {
    problem(error.return_code(), error.what(), error.situation());
  } catch (const InputError& error) {
    problem(return_code::invalid_argument, error.what());
  } catch (const std::bad_alloc&) {
    problem(return_code::exception, "the host is out of memory");
  } catch (const std::exception& error) {
    problem(return_code::exception, error.what());
  }
  usage_->finish();  // Of a run that was cut short, which has no figures for it.
  if (usage_->is_stuck()) note("the driver did not answer in time, so memory and energy may be missing");
}

}  // namespace gpuvet::sdk
