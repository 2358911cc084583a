#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "protocol/events.hpp"
#include "workers/sdk/usage_meter.hpp"

namespace gpuvet::sdk {

/// What the GPUs of a job use in one run of it, as figures to go beside the job's own.
class Usage {
 public:
  /// The GPU is followed from start(), or from now if that has been.
  void add(const std::string& uuid);
  void start();
  void look_now();

  /// Of that GPU, or with an empty UUID of all of them together.
  std::optional<double> mean_power(const std::string& uuid, const LoadSpan& load) const;

  /// Ends the run, and gives its peak memory and energy as far as every GPU has them.
  std::vector<Figure> finish();
  /// Whether a meter has been left behind in the driver.
  bool is_stuck() const { return is_stuck_; }

  /// Names that the benchmark has reported itself stay its own.
  bool claim(const std::string& metric) { return reported_.insert(metric).second; }
  void forget_names() { reported_.clear(); }

 private:
  std::set<std::string> uuids_;
  std::map<std::string, UsageMeter> meters_;
  std::set<std::string> reported_;
  bool is_running_ = false;
  bool is_stuck_ = false;
};

/// Whether a figure in this unit is work for each second, which alone can be divided by watts.
bool is_rate(std::string_view unit);
Figure per_watt(const Figure& rate, double watts);

}  // namespace gpuvet::sdk
