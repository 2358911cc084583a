#pragma once

#include <future>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "machine/amd_cards.hpp"
#include "monitor/sample.hpp"
#include "monitor/sampler/background.hpp"

namespace gpuvet::monitor {

struct MonitorNvml;

/// Gathers a sample from sources that are each read on a thread of their own, and leaves out those that hang.
class Sampler {
 public:
  Sampler(Seconds interval, Seconds window);
  Sample take(bool reads_everything, bool is_last);

 private:
  struct Driver {
    /// Null unless it has started.
    std::shared_ptr<const MonitorNvml> nvml;
    std::string version;
    unsigned gpus = 0;
    /// Empty also on a machine with no trace of a driver.
    std::string problem;
    /// Those that we may open.
    std::vector<machine::AmdCard> amd_cards;
  };
  struct GpuSource {
    Background<GpuSample> reader;
    /// The latest answer, for its names.
    GpuSample known;
  };

  static Driver open_driver();
  static Driver open_amdgpu();
  void find_gpus(Sample& sample);
  void find_infiniband();
  void collect_gpus(Sample& sample, Clock::time_point until);

  Seconds interval_;
  Background<HostSample> host_;
  std::optional<Background<std::vector<LinkSample>>> infiniband_;
  Seconds window_;
  Clock::time_point next_look_;
  std::future<Driver> opening_;
  Clock::time_point opened_at_;
  std::optional<Driver> driver_;
  std::vector<GpuSource> gpus_;
};

}  // namespace gpuvet::monitor
