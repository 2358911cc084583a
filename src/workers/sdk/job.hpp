#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include "protocol/catalogue.hpp"
#include "protocol/events.hpp"
#include "protocol/request.hpp"
#include "workers/sdk/sampling.hpp"

namespace gpuvet::sdk {

class Channel;
class GpuWatch;
class Usage;

/// Ends the job, or inside Job::attempt one part of it, with a return code of its own.
class JobError : public std::runtime_error {
 public:
  JobError(int return_code, const std::string& message, Situation situation = {})
      : std::runtime_error(message),
        return_code_(return_code),
        situation_(std::make_shared<const Situation>(std::move(situation))) {}
  int return_code() const { return return_code_; }
  const Situation& situation() const { return *situation_; }

 private:
  int return_code_;
  /// Shared, so that copying the error cannot throw.
  std::shared_ptr<const Situation> situation_;
};

/// Thrown out of the measuring loop and Job::checkpoint once the supervisor has cancelled the job.
class Cancelled : public std::exception {};

/// What a benchmark sees of the job that it runs in.
class Job {
 public:
  Job(const BenchmarkSpec& benchmark, Request request, Channel& channel);
  Job(const Job&) = delete;
  Job& operator=(const Job&) = delete;
  ~Job();

  /// The value of a declared parameter: bool, std::int64_t, double, std::string or a vector of one.
  template <class T>
  T get(const char* name) const {
    return parameter(name).get<T>();
  }
  /// None if it is unset.
  template <class T>
  std::optional<T> find(const char* name) const {
    return parameter(name).is_null() ? std::nullopt : std::optional<T>(get<T>(name));
  }
  std::int64_t integer(const char* name) const { return get<std::int64_t>(name); }
  bool flag(const char* name) const { return get<bool>(name); }
  std::string text(const char* name) const { return get<std::string>(name); }
  std::vector<std::string> texts(const char* name) const { return get<std::vector<std::string>>(name); }

  std::uint64_t seed() const { return request_.seed + static_cast<std::uint64_t>(run_); }
  const Request& request() const { return request_; }

  /// From `duration`, `max_time`, `tolerance` and the two named step counts, as far as the benchmark declares them.
  Sampling sampling(const char* warmup_name = "num_warmup", const char* steps_name = "num_steps") const;

  /// The figures that follow belong to this GPU and carry its telemetry. Call it before creating a CUDA context
  /// there, so that the GPU's processes can be told from this one. Gives the UUID with its proper prefix.
  std::string watch(const std::string& uuid, const std::string& peer = {});

  /// The figures that follow belong to no one GPU.
  void unwatch();

  /// Follows the memory and energy of every watched GPU, and of any that is added to it, from `go` onwards.
  Usage& usage() { return *usage_; }

  /// Says `ready` and waits for `go`, once in a job. The first measurement does so itself.
  void start_together();

  /// The measuring loop, with nothing reported yet. `label` is shown as progress.
  Measurement sample(const std::string& label, const Sampling& sampling, const Step& step);
  /// The measuring loop, reported under a declared metric.
  Measurement measure(const std::string& metric, const Sampling& sampling, const Step& step);

  /// Unit and direction come from the metric's declaration. `reduce` is as Figure::reduce.
  void report(const std::string& metric, const Measurement& measurement, const std::string& reduce = {});
  void report(const std::string& metric, double value) { report(metric, Measurement{.value = value}); }
  /// For metrics that cannot be declared beforehand.
  void report(Figure figure);

  void note(const std::string& message);
  void progress(const std::string& message);
  /// The watched GPU, or the host if there is none, gave `count` wrong values.
  void mismatch(const std::string& message, std::uint64_t count, Json detail = nullptr);
  /// What some work came to on the watched GPU. Like GPUs must agree, so the name has all that the result depends on.
  void answer(const std::string& name, std::uint64_t digest);
  /// A part of the job could not be done; the rest goes on.
  void problem(int return_code, const std::string& message, const Situation& situation = {});
  /// Runs one of several sub-tests. A JobError from it is reported, and costs only that sub-test.
  void attempt(const std::string& name, const std::function<void()>& part);
  /// Throws Cancelled if the job has been cancelled. For long work outside the measuring loop.
  void checkpoint();

  /// Runs the benchmark `run_count` times, and turns whatever it throws into events.
  void execute(const std::function<void(Job&)>& run);

 private:
  const Json& parameter(const char* name) const;
  void report_usage();

  const BenchmarkSpec& benchmark_;
  Request request_;
  Channel& channel_;
  std::vector<std::unique_ptr<GpuWatch>> watches_;
  std::unique_ptr<Usage> usage_;
  GpuWatch* watch_ = nullptr;
  std::string peer_;
  int run_ = 0;
  bool started_ = false;
};

}  // namespace gpuvet::sdk
