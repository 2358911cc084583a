#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/json.hpp"
#include "monitor/sample.hpp"

namespace gpuvet::monitor {

/// What the samples so far add up to.
class Totals {
 public:
  /// Gives the problems that no earlier sample had.
  std::vector<std::string> add(const Sample& sample);
  /// Whether it is new.
  bool add_problem(const std::string& problem);

  bool is_complete() const { return problems_.empty(); }
  /// `samples`, `problems` and `gpus`.
  Json document() const;
  /// A line for each GPU of which something is known.
  std::vector<std::string> lines() const;

 private:
  struct OfGpu {
    std::string uuid;
    std::optional<double> peak_memory_bytes;
    std::optional<double> max_temperature_c;
    std::optional<double> max_power_w;
    std::optional<double> energy_j;
    std::optional<double> counter_j;
  };

  std::size_t samples_ = 0;
  std::vector<std::string> problems_;
  std::map<unsigned, OfGpu> gpus_;
};

}  // namespace gpuvet::monitor
