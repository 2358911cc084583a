#pragma once

#include <string>

namespace gpuvet::machine {

/// What one large structure may take: a share of the memory that is left to this process when it is made, under its own
/// limits, its cgroup's and the machine's. To ask first gives a refusal in place of a failed allocation or a kill.
class MemoryAllowance {
 public:
  explicit MemoryAllowance(double share);

  bool covers(double bytes) const { return bytes <= bytes_; }
  /// "the limit of 480 MB, which is 50% of the memory that is left to gpuvet by ulimit -v"
  std::string text() const;

 private:
  double share_;
  double bytes_;
  const char* bound_ = "on this machine or in its cgroup";
};

}  // namespace gpuvet::machine
