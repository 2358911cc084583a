#include "monitor/sampler/counters.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <array>

namespace gpuvet::monitor {
namespace {

/// Samples come a little early or late, and one that is nearly a window old must count as the window's start.
constexpr double least_share_of_window = 0.9;
/// A long window is kept in this many steps, however short the interval.
constexpr double steps_in_window = 100;

}  // namespace

std::string OpenFile::read() {
  if (!file_.is_open()) file_ = Descriptor(::open(path_.c_str(), O_RDONLY | O_CLOEXEC));
  std::string text;
  std::array<char, 16384> chunk;
  while (file_.is_open()) {
    const ssize_t count = ::pread(file_.get(), chunk.data(), chunk.size(), static_cast<off_t>(text.size()));
    if (count == 0) return text;
    if (count < 0) file_.close();  // The device has gone, and may be back by the next time.
    if (count > 0) text.append(chunk.data(), static_cast<std::size_t>(count));
  }
  return {};
}

Counts Rates::update(const Counts& counts) {
  const auto now = Clock::now();
  while (history_.size() > 1 && now - history_[1].first >= window_ * least_share_of_window) history_.pop_front();
  Counts rates;
  if (!history_.empty()) {
    const auto& [then, before] = history_.front();
    for (const auto& [name, count] : counts) {
      const auto earlier = before.find(name);
      if (earlier == before.end() || count < earlier->second) continue;
      rates.emplace(name, (count - earlier->second) / Seconds(now - then).count());
    }
  }
  if (history_.empty() || now - history_.back().first >= window_ / steps_in_window) history_.emplace_back(now, counts);
  return rates;
}

}  // namespace gpuvet::monitor
