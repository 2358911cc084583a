#include "workers/host/team.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "protocol/return_code.hpp"
#include "workers/sdk/job.hpp"

namespace gpuvet::host {

Team::Team(const Topology& topology, std::vector<Cpu> cpus) : cpus_(std::move(cpus)) {
  try {
    for (std::size_t member = 0; member < size(); ++member) threads_.emplace_back([this, member] { serve(member); });
    run([&](std::size_t member) {
      if (topology.pin(cpu(member))) return;
      throw sdk::JobError(return_code::exception,
                          fmt::format("the kernel refused to pin a thread to core {}", cpu(member).number));
    });
  } catch (...) {
    dismiss();
    throw;
  }
}

Seconds Team::run(const Task& task) {
  std::unique_lock lock(mutex_);
  task_ = &task;
  ++round_;
  working_ = size();
  awake_ = 0;
  first_start_ = Clock::time_point::max();
  last_end_ = Clock::time_point::min();
  task_given_.notify_all();
  task_done_.wait(lock, [this] { return working_ == 0; });
  if (failure_) std::rethrow_exception(std::exchange(failure_, nullptr));
  // A coarse clock may not tick during a tiny task, and rates divide by this.
  return std::max(last_end_ - first_start_, Clock::duration{1});
}

void Team::serve(std::size_t member) {
  std::unique_lock lock(mutex_);
  for (std::uint64_t served = 0;; ++served) {
    task_given_.wait(lock, [&] { return round_ > served; });
    if (task_ == nullptr) return;
    const Task& task = *task_;
    lock.unlock();

    // Waking hundreds of threads takes as long as a pass over the arrays, and must not be timed.
    ++awake_;
    while (awake_ < size()) std::this_thread::yield();
    std::exception_ptr failure;
    const auto start = Clock::now();
    try {
      task(member);
    } catch (...) {
      failure = std::current_exception();
    }
    const auto end = Clock::now();

    lock.lock();
    if (failure) failure_ = failure;
    first_start_ = std::min(first_start_, start);
    last_end_ = std::max(last_end_, end);
    if (--working_ == 0) task_done_.notify_one();
  }
}

void Team::dismiss() {
  {
    const std::scoped_lock lock(mutex_);
    task_ = nullptr;
    ++round_;
  }
  task_given_.notify_all();
  for (std::thread& thread : threads_) thread.join();
}

}  // namespace gpuvet::host
