#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "monitor/quantities.hpp"

namespace gpuvet::monitor {

// What could not be read is empty, never zero.

struct GpuSample {
  /// As machine::Gpu::index.
  unsigned index = 0;
  std::string uuid = {};
  std::string name = {};
  std::string bus_id = {};
  GpuValues values = {};
  /// Why it has no values, as a clause.
  std::string problem = {};
  /// A cgroup or a container keeps it from us, which is no fault.
  bool is_withheld = false;
  bool is_amd = false;
};

struct Traffic {
  std::optional<double> bytes;
  std::optional<double> bytes_a_second;
};

/// A network interface, or a port of an InfiniBand adapter.
struct LinkSample {
  std::string device;
  /// Empty for a network interface.
  std::string port;
  Traffic received;
  Traffic sent;
};

struct HostSample {
  /// From 0 to 1, of all `cpus`.
  std::optional<double> cpu_share;
  std::optional<double> cpus;
  std::optional<double> memory_used_bytes;
  std::optional<double> memory_total_bytes;
  std::vector<LinkSample> links;
};

/// The machine at one moment.
struct Sample {
  /// Seconds since 1970.
  double time = 0;
  /// The same by the steady clock, which all processes share.
  Clock::time_point moment = {};
  /// The answer to order::last.
  bool is_last = false;
  HostSample host = {};
  /// False while the driver has not yet said how many GPUs there are.
  bool gpus_known = false;
  std::string driver_version = {};
  std::vector<GpuSample> gpus = {};
  /// What should have been read and was not, each as a clause that stays the same while the trouble lasts.
  std::vector<std::string> problems = {};
};

/// The bytes that gpuvet-sampler obeys. Each brings a sample at once, with every value read anew.
namespace order {
inline constexpr char sample = 's';
inline constexpr char last = 'l';
}  // namespace order

/// Between gpuvet-sampler and gpuvet, which are of one release. With its newline.
std::string to_line(const Sample& sample);
/// None for any other line, such as a library's chatter.
std::optional<Sample> sample_from_line(std::string_view line);

}  // namespace gpuvet::monitor
