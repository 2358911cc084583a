#pragma once

#include "base/json.hpp"
#include "monitor/address.hpp"
#include "monitor/helper.hpp"
#include "monitor/sample.hpp"

namespace gpuvet::monitor {

/// A dcgm-exporter, read through gpuvet-http, for the activity of GPUs that cannot tell NVML theirs.
class DcgmSource {
 public:
  DcgmSource(const Url& url, Seconds interval);

  pollfd watched() const { return client_.watched(); }
  void update();
  /// Whether the first reading is still under way.
  bool is_starting() const { return latest_.is_null() && !client_.ending(); }
  /// Fills the gaps in the sample, or adds to its problems.
  void complete(Sample& sample) const;

 private:
  std::string trouble(const Sample& sample) const;

  std::string name_;
  Seconds period_;
  Helper client_;
  Json latest_;
  Clock::time_point heard_ = Clock::now();
};

}  // namespace gpuvet::monitor
