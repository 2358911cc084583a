#pragma once

#include <condition_variable>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <thread>
#include <utility>

#include "monitor/sampler/pacer.hpp"

namespace gpuvet::monitor {

/// Reads one source on a thread of its own, so that a call which never returns costs only that source. The thread
/// cannot be joined for the same reason, and ends with the process.
template <class Reading>
class Background {
 public:
  explicit Background(std::function<Reading(const Occasion&)> read) {
    std::thread([shared = shared_, reader = std::move(read)] { serve(*shared, reader); }).detach();
  }

  /// Does nothing while an earlier reading is under way.
  void ask(const Occasion& occasion) {
    {
      const std::scoped_lock lock(shared_->mutex);
      is_asked_ = !shared_->question;
      if (!is_asked_) return;
      shared_->question = occasion;
      asked_at_ = Clock::now();
    }
    shared_->changed.notify_one();
  }

  /// The answer to the last ask(). One that comes later than this is never given, since nobody knows how old it is.
  std::optional<Reading> answer(Clock::time_point until) {
    std::unique_lock lock(shared_->mutex);
    if (!is_asked_ || !shared_->changed.wait_until(lock, until, [&] { return !shared_->question; }))
      return std::nullopt;
    return std::move(shared_->reading);
  }

  /// How long the reading that is under way has taken.
  Seconds silence() const { return since(asked_at_); }

 private:
  struct Shared {
    std::mutex mutex;
    std::condition_variable changed;
    std::optional<Occasion> question;
    Reading reading;
  };

  [[noreturn]] static void serve(Shared& shared, const std::function<Reading(const Occasion&)>& read) {
    while (true) {
      std::unique_lock lock(shared.mutex);
      shared.changed.wait(lock, [&] { return shared.question.has_value(); });
      const Occasion occasion = *shared.question;
      lock.unlock();
      Reading reading = read(occasion);
      lock.lock();
      shared.reading = std::move(reading);
      shared.question.reset();
      lock.unlock();
      shared.changed.notify_one();
    }
  }

  std::shared_ptr<Shared> shared_ = std::make_shared<Shared>();
  bool is_asked_ = false;
  Clock::time_point asked_at_;
};

}  // namespace gpuvet::monitor
