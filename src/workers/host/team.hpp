#pragma once

#include <atomic>
#include <condition_variable>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

#include "base/units.hpp"
#include "workers/host/topology.hpp"

namespace gpuvet::host {

/// The part [begin, end) of a range that falls to one thread.
struct Share {
  std::size_t begin = 0;
  std::size_t end = 0;

  std::size_t size() const { return end - begin; }
};

/// A pinned thread on each of some CPUs. They sleep between tasks, so that they use none of a cgroup's quota.
class Team {
 public:
  using Task = std::function<void(std::size_t member)>;

  /// Throws sdk::JobError if a thread cannot be pinned.
  Team(const Topology& topology, std::vector<Cpu> cpus);
  Team(const Team&) = delete;
  Team& operator=(const Team&) = delete;
  ~Team() { dismiss(); }

  std::size_t size() const { return cpus_.size(); }
  const Cpu& cpu(std::size_t member) const { return cpus_[member]; }
  Share share(std::size_t member, std::size_t count) const {
    return {count * member / size(), count * (member + 1) / size()};
  }

  /// Runs the task on all threads, and throws what any of them threw. They start once all are awake, and the time
  /// reaches from the first start to the last end.
  Seconds run(const Task& task);

 private:
  void serve(std::size_t member);
  void dismiss();

  std::vector<Cpu> cpus_;
  std::vector<std::thread> threads_;
  std::atomic<std::size_t> awake_ = 0;

  /// Guards all below.
  std::mutex mutex_;
  std::condition_variable task_given_;
  std::condition_variable task_done_;
  /// Null in a new round dismisses the threads.
  const Task* task_ = nullptr;
  std::uint64_t round_ = 0;
  std::size_t working_ = 0;
  Clock::time_point first_start_;
  Clock::time_point last_end_;
  std::exception_ptr failure_;
};

}  // namespace gpuvet::host
