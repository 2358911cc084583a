#include "workers/blas/tuning.hpp"

#include <algorithm>
#include <vector>

#include "base/stats.hpp"

namespace gpuvet::gpu {
namespace {

/// The last two are tried until each has this many trials.
constexpr std::size_t final_trials = 7;
/// A way that is this much slower than the best is no close call.
constexpr double hopeless = 1.05;
/// The rest of the limit is kept for the close calls.
constexpr double first_pass_share = 0.6;

struct Candidate {
  std::size_t way;
  std::vector<double> seconds;

  double typical() const { return median(seconds); }
};

}  // namespace

std::size_t fastest_way(std::size_t ways, Seconds limit, const std::function<Seconds(std::size_t way)>& trial) {
  const auto start = Clock::now();
  std::vector<Candidate> left;
  for (std::size_t way = 0; way < ways && (left.empty() || since(start) < limit * first_pass_share); ++way) {
    left.push_back({way, {trial(way).count()}});
  }
  while (true) {
    std::ranges::stable_sort(left, {}, &Candidate::typical);
    left.resize(std::min(left.size(), std::max<std::size_t>((left.size() + 1) / 2, 2)));
    const double best = left.front().typical();
    std::erase_if(left, [&](const Candidate& candidate) { return candidate.typical() > best * hopeless; });
    if (left.size() == 1 || left.front().seconds.size() >= final_trials || since(start) >= limit) {
      return left.front().way;
    }
    for (auto& candidate : left) candidate.seconds.push_back(trial(candidate.way).count());
  }
}

}  // namespace gpuvet::gpu
