#pragma once

#include <future>
#include <memory>
#include <thread>

#include "workers/blas/burn_load.hpp"
#include "workers/gpu/device.hpp"

namespace gpuvet::gpu {

struct BurnPlan {
  GemmFormat format;
  Trial trial;
  /// The period of the power pulses; zero for an unbroken load.
  Seconds pulse{0};
};

/// How long a pulsed load must rest at this time since 1970. It works in the first half of each period, so GPUs and
/// machines whose clocks agree pulse together.
Seconds rest_at(double time, Seconds pulse);

/// What a GPU has done since it was last asked.
struct BurnNews {
  std::int64_t products = 0;
  /// Those on random data, which alone are timed: small integers draw less power, and so run faster.
  std::int64_t timed_products = 0;
  Seconds busy{0};
  std::uint64_t planted = 0;
  std::vector<Fault> faults = {};
  /// See AnswerChain, by the number of rounds.
  std::vector<std::pair<std::int64_t, std::uint64_t>> answers = {};
};

struct BurnState {
  enum class Stage { setting_up, burning, done } stage = Stage::setting_up;
  /// Why it is done before its time.
  std::optional<Problem> problem = {};
  Clock::time_point last_sign_of_life = Clock::now();
};

/// Burns one GPU on a thread of its own, so that one which hangs holds up neither the others nor the report.
class Burner {
 public:
  /// Sets up at once, and burns from the time that `start` gives.
  Burner(const Device& device, const BurnPlan& plan, std::shared_future<Clock::time_point> start);
  Burner(const Burner&) = delete;
  Burner& operator=(const Burner&) = delete;
  /// Leaves the thread behind if it does not stop.
  ~Burner();

  BurnState state() const;
  BurnNews take_news();
  void stop();

 private:
  struct Shared;
  class Work;
  std::shared_ptr<Shared> shared_;
  std::thread thread_;
};

}  // namespace gpuvet::gpu
