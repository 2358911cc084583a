#pragma once

#include <optional>
#include <string>
#include <vector>

#include "monitor/dcgm_source.hpp"
#include "monitor/helper.hpp"
#include "monitor/sample.hpp"

namespace gpuvet::monitor {

/// The kernel counts CPU time in hundredths of a second, and no sensor of a GPU is quicker.
inline constexpr Seconds least_interval{0.01};

struct Settings {
  Seconds interval{1};
  /// What CPU and network rates are averaged over. They reach back to the sample before at least.
  Seconds window{0};
  std::optional<Url> dcgm = {};
};

/// Samples of this machine, from gpuvet-sampler. Whatever the driver does, only finish() waits, and not for long.
class Monitor {
 public:
  explicit Monitor(Settings settings);

  /// update() is due when one of these is ready, and at next_update().
  std::vector<pollfd> watched() const;
  Clock::time_point next_update() const;
  /// The samples that have come. While the sampler is silent or dead, they hold only that problem.
  std::vector<Sample> update();

  /// Asks for a sample ahead of its time, with every value read anew.
  void sample_now();
  /// The remaining samples, which end with one that is taken now.
  std::vector<Sample> finish();

  /// The latest sample, or null if the next is overdue.
  const Sample* fresh() const;

 private:
  void start_sampler();
  Clock::time_point overdue_at() const;

  Settings settings_;
  std::optional<Helper> sampler_;
  std::optional<DcgmSource> dcgm_;
  Clock::time_point started_;
  /// Not when the sample was taken: after gpuvet itself has been suspended, old ones come from a healthy sampler.
  Clock::time_point heard_;
  std::optional<Sample> latest_;
  bool is_silent_ = false;
};

}  // namespace gpuvet::monitor
