#include "workers/blas/burner.hpp"

#include <algorithm>
#include <cmath>
#include <condition_variable>
#include <mutex>

#include "workers/gpu/pacing.hpp"

namespace gpuvet::gpu {
namespace {

/// New data takes some 30 ms at less than full power.
constexpr Seconds longest_round{4};
/// Of a round. The rest is random data, which draws more power.
constexpr double exact_share = 0.25;
/// Well within what the driver queues without blocking.
constexpr std::int64_t max_products_in_batch = 128;
constexpr Seconds time_to_stop{0.5};

}  // namespace

Seconds rest_at(double time, Seconds pulse) {
  if (pulse <= Seconds(0)) return Seconds(0);
  const Seconds into(std::fmod(time, pulse.count()));
  return into < pulse / 2 ? Seconds(0) : pulse - into;
}

struct Burner::Shared {
  std::mutex mutex;
  std::condition_variable changed;
  bool stopping = false;
  BurnState state;
  BurnNews news;

  template <class Change>
  void update(const Change& change) {
    const std::scoped_lock lock(mutex);
    change();
    state.last_sign_of_life = Clock::now();
    changed.notify_all();
  }

  /// False if it is asked to stop.
  bool rest(Seconds time) {
    std::unique_lock lock(mutex);
    return !changed.wait_for(lock, time, [this] { return stopping; });
  }
};

class Burner::Work {
 public:
  Work(Shared& shared, const BurnPlan& plan) : shared_(shared), plan_(plan), load_(plan.format) {}

  void burn(Clock::time_point start) {
    const Seconds round = std::min(plan_.trial.time, longest_round);
    AnswerChain chain;
    for (std::uint64_t seed = plan_.trial.first_seed; seed == plan_.trial.first_seed || since(start) < plan_.trial.time;
         ++seed) {
      const auto until = [&](double share) { return std::min(round * share, plan_.trial.time - since(start)); };
      if (!burn_data(BurnData::exact, seed, until(exact_share))) return;
      if (!burn_data(BurnData::random, seed, until(1 - exact_share))) return;
      if (const auto answer = chain.add(load_.digest())) {
        shared_.update([&] { shared_.news.answers.emplace_back(chain.rounds(), *answer); });
      }
    }
  }

 private:
  /// Does at least one batch. False if it is asked to stop.
  bool burn_data(BurnData data, std::uint64_t seed, Seconds time) {
    const auto end = after(time);
    pass_on(load_.prepare(data, seed), seed);
    const Seconds batch_time =
        plan_.pulse > Seconds(0) ? std::min(sustained_window, plan_.pulse / 8) : sustained_window;
    for (bool is_first = true; is_first || Clock::now() < end; is_first = false) {
      if (!shared_.rest(rest_at(unix_time(), plan_.pulse))) return false;
      const bool plants = is_first && plan_.trial.plants;
      BurnBatch batch = load_.run(products_, plants);
      shared_.update([&] {
        shared_.news.products += products_;
        shared_.news.planted += plants ? 1 : 0;
        if (data == BurnData::exact) return;
        shared_.news.timed_products += products_;
        shared_.news.busy += batch.time;
      });
      pass_on(std::move(batch.fault), seed);
      products_ = std::min(steps_in(batch_time, batch.time / products_), max_products_in_batch);
    }
    return true;
  }

  void pass_on(std::optional<Fault> fault, std::uint64_t seed) {
    if (!fault) return;
    fault->detail["seed"] = seed;
    shared_.update([&] { shared_.news.faults.push_back(std::move(*fault)); });
  }

  Shared& shared_;
  const BurnPlan& plan_;
  BurnLoad load_;
  std::int64_t products_ = 1;
};

Burner::Burner(const Device& device, const BurnPlan& plan, std::shared_future<Clock::time_point> start)
    : shared_(std::make_shared<Shared>()), thread_([shared = shared_, device, plan, start = std::move(start)] {
        std::optional<Problem> problem;
        try {
          if (!plan.format.runs_on(device.compute_capability)) {
            throw sdk::JobError(return_code::no_supported_precision, "this GPU lacks " + plan.format.name);
          }
          make_current(device);
          Work work(*shared, plan);
          shared->update([&] { shared->state.stage = BurnState::Stage::burning; });
          const Clock::time_point began = start.get();
          shared->update([] {});
          work.burn(began);
        } catch (const sdk::JobError& error) {
          problem = Problem{.return_code = error.return_code(), .message = error.what()};
        } catch (const std::exception& error) {
          problem = Problem{.return_code = return_code::exception, .message = error.what()};
        }
        shared->update([&] { shared->state = {.stage = BurnState::Stage::done, .problem = problem}; });
      }) {}

Burner::~Burner() {
  stop();
  std::unique_lock lock(shared_->mutex);
  const bool is_done =
      shared_->changed.wait_for(lock, time_to_stop, [this] { return shared_->state.stage == BurnState::Stage::done; });
  lock.unlock();
  if (is_done) {
    thread_.join();
  } else {
    thread_.detach();
  }
}

BurnState Burner::state() const {
  const std::scoped_lock lock(shared_->mutex);
  return shared_->state;
}

BurnNews Burner::take_news() {
  const std::scoped_lock lock(shared_->mutex);
  return std::exchange(shared_->news, {});
}

void Burner::stop() {
  shared_->update([this] { shared_->stopping = true; });
}

}  // namespace gpuvet::gpu
