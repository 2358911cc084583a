#pragma once

#include <set>

#include "workers/blas/burn_series.hpp"
#include "workers/blas/burner.hpp"
#include "workers/blas/unblocking_sensor.hpp"

namespace gpuvet::gpu {

/// Keeps the account of one GPU's burn, and tells the job of it.
class BurnAccount {
 public:
  BurnAccount(sdk::Job& job, Device device, BurnPlan plan);

  /// Takes in what the GPU has done, and reads its sensors. `now` counts from the start.
  void add(Seconds now, BurnNews news);
  /// The GPU can go no further.
  void give_up(const Problem& problem);
  bool has_given_up() const { return has_given_up_; }
  /// A GPU that was not at it to the end has not passed.
  void report(bool ran_to_end);

 private:
  void tell(Fault fault);
  std::string flags() const;

  sdk::Job& job_;
  Device device_;
  BurnPlan plan_;
  UnblockingSensor sensor_;
  BurnSeries series_;
  std::set<std::pair<std::string, bool>> told_;
  std::int64_t products_ = 0;
  std::uint64_t wrong_ = 0;
  std::uint64_t planted_ = 0;
  std::uint64_t plants_found_ = 0;
  bool has_given_up_ = false;
};

}  // namespace gpuvet::gpu
