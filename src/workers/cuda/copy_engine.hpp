#pragma once

#include <optional>
#include <vector>

#include "workers/cuda/kernels/copy.hpp"
#include "workers/gpu/device.hpp"
#include "workers/gpu/pacing.hpp"
#include "workers/gpu/stream.hpp"

namespace gpuvet::gpu {

/// One end of a copy.
struct Place {
  /// Null for the host.
  const Device* device = nullptr;
  /// For the host; none leaves the memory wherever the kernel puts it.
  std::optional<int> numa_node = {};
  bool pinned = true;
};

inline Place on(const Device& device) { return {.device = &device}; }
inline Place on_host(std::optional<int> numa_node) { return {.numa_node = numa_node}; }

/// Leaves the place's GPU current.
Buffer allocate(const Place& place, std::size_t bytes);

struct Route {
  Place from;
  Place to;
  /// The GPU that does the copying.
  const Device* worker;
  /// Only there to load the links: it copies for twice as long, so that it outlasts the routes that are measured.
  bool background = false;
};

enum class Engine { dma, sm };

/// Lets each route's worker reach both of its ends; false if one of them cannot.
bool connect(const std::vector<Route>& routes);

/// Routes that copy at the same time, each between buffers of its own: the one engine behind every copy benchmark.
class CopyGroup {
 public:
  /// GB/s, with each byte counted once.
  struct Rates {
    std::vector<double> each;
    /// Of all routes, until the last has finished.
    double total = 0;
  };

  /// The routes must be connected. Without a `shape`, kernels get the one that suits their route.
  CopyGroup(sdk::Job& job, const std::vector<Route>& routes, Engine engine, std::size_t bytes,
            std::optional<CopyShape> shape = {});

  /// Each route makes `copies` copies, back to back.
  Rates run(std::int64_t copies);
  /// How many copies make a sample of a fair length.
  std::int64_t copies_in_sample() const;
  /// Reports a mismatch for each route whose destination is not what its source was made to be.
  void verify();

 private:
  struct Lane {
    Route route;
    std::uint64_t seed;
    CopyShape shape;
    Buffer from;
    Buffer to;
    Stream stream;
    Marker start;
    Marker stop;
  };

  Lane make_lane(const Route& route, CopyShape shape) const;
  void enqueue(const Lane& lane, std::int64_t copies) const;

  sdk::Job& job_;
  Engine engine_;
  std::size_t bytes_;
  Slowdown slowdown_;
  std::vector<Lane> lanes_;
  std::optional<Timer> timer_;
  Seconds copy_time_{};
};

}  // namespace gpuvet::gpu
