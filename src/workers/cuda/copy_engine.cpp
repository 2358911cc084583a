#include "workers/cuda/copy_engine.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>

#include "machine/numa.hpp"
#include "workers/gpu/kernels/random.hpp"

namespace gpuvet::gpu {
namespace {

constexpr Seconds sample_window{0.02};
/// Well within what the driver queues without blocking.
constexpr std::int64_t max_copies_in_sample = 128;

bool is_pageable(const Place& place) { return place.device == nullptr && !place.pinned; }

/// A link needs few threads, and kernels that copy at once must all fit on the GPU together.
CopyShape shape_for(const Route& route, const std::vector<Route>& all) {
  const bool is_local = route.from.device == route.to.device;
  if (is_local && all.size() == 1) return {.blocks = 0, .threads = 256};
  const auto sharing =
      std::ranges::count_if(all, [&](const Route& r) { return r.worker->ordinal == route.worker->ordinal; });
  return {.blocks = static_cast<unsigned>(std::max<std::int64_t>(route.worker->sm_count / sharing, 1)), .threads = 512};
}

std::string name_of(const Place& place) {
  return place.device != nullptr ? fmt::format("GPU {}", place.device->label) : "the host";
}

}  // namespace

Buffer allocate(const Place& place, std::size_t bytes) {
  if (place.device != nullptr) {
    make_current(*place.device);
    return Buffer::on_device(bytes);
  }
  std::optional<machine::NumaBinding> binding;
  if (place.numa_node) binding.emplace(*place.numa_node);
  Buffer buffer = place.pinned ? Buffer::pinned(bytes) : Buffer::pageable(bytes);
  // Pageable memory lands on a node when it is first written.
  if (!place.pinned) std::memset(buffer.data(), 0, bytes);
  return buffer;
}

bool connect(const std::vector<Route>& routes) {
  return std::ranges::all_of(routes, [](const Route& route) {
    const auto reaches = [&](const Place& end) {
      return end.device == nullptr ||
             (enable_peer_access(*route.worker, *end.device) && enable_peer_access(*end.device, *route.worker));
    };
    return reaches(route.from) && reaches(route.to);
  });
}

CopyGroup::CopyGroup(sdk::Job& job, const std::vector<Route>& routes, Engine engine, std::size_t bytes,
                     std::optional<CopyShape> shape)
    : job_(job), engine_(engine), bytes_(bytes), slowdown_(job) {
  for (const auto& route : routes) lanes_.push_back(make_lane(route, shape.value_or(shape_for(route, routes))));
  make_current(*routes.front().worker);
  timer_.emplace();

  // Loads the kernel and shows how long a copy takes. The destinations are wiped after it, so that only copies made
  // for the measurement can make them right.
  for (const auto& lane : lanes_) enqueue(lane, 1);
  for (const auto& lane : lanes_) {
    copy_time_ = std::max(copy_time_, lane.stop.since(lane.start));
    if (is_pageable(lane.route.to)) {
      std::memset(lane.to.data(), 0, bytes_);
    } else {
      fill_bytes(lane.to, 0, lane.stream.get());
      lane.stream.wait();
    }
  }
}

CopyGroup::Lane CopyGroup::make_lane(const Route& route, CopyShape shape) const {
  make_current(*route.worker);
  Buffer from = allocate(route.from, bytes_);
  Buffer to = allocate(route.to, bytes_);
  make_current(*route.worker);
  Lane lane{.route = route,
            .seed = random_word(job_.seed(), lanes_.size()),
            .shape = shape,
            .from = std::move(from),
            .to = std::move(to)};
  if (is_pageable(route.from)) {
    // No kernel can reach pageable memory, so the data goes there through the other end.
    launch_fill_random(lane.to.data(), bytes_, lane.seed, lane.stream.get());
    copy_and_wait(lane.from.data(), lane.to.data(), bytes_, lane.stream.get());
  } else {
    launch_fill_random(lane.from.data(), bytes_, lane.seed, lane.stream.get());
  }
  check_launch();
  lane.stream.wait();
  return lane;
}

void CopyGroup::enqueue(const Lane& lane, std::int64_t copies) const {
  make_current(*lane.route.worker);
  lane.start.record(lane.stream);
  for (std::int64_t i = 0; i < copies; ++i) {
    if (engine_ == Engine::sm) {
      launch_copy(lane.to.data(), lane.from.data(), bytes_, lane.shape, lane.stream.get());
    } else {
      check(cudaMemcpyAsync(lane.to.data(), lane.from.data(), bytes_, cudaMemcpyDefault, lane.stream.get()), "copy");
    }
  }
  lane.stop.record(lane.stream);
  check_launch();
}

CopyGroup::Rates CopyGroup::run(std::int64_t copies) {
  const Timer& timer = timer_.value();
  const Device& leader = *lanes_.front().route.worker;
  const auto enqueue_all = [&] {
    for (const auto& lane : lanes_) {
      timer.start().hold(lane.stream);
      enqueue(lane, slowdown_.padded(copies) * (lane.route.background ? 2 : 1));
    }
    make_current(leader);
    for (const auto& lane : lanes_) lane.stop.hold(timer.stream());
  };
  // A copy to or from pageable memory blocks the host, which then could not open the gate.
  const bool blocks = std::ranges::any_of(
      lanes_, [](const Lane& lane) { return is_pageable(lane.route.from) || is_pageable(lane.route.to); });
  make_current(leader);
  const Seconds whole = blocks ? timer.time_unheld(enqueue_all) : timer.time(enqueue_all);

  const double gigabytes = static_cast<double>(bytes_) * static_cast<double>(copies) / giga;
  Rates rates{.total = gigabytes * static_cast<double>(lanes_.size()) / whole.count()};
  for (const auto& lane : lanes_) rates.each.push_back(gigabytes / lane.stop.since(lane.start).count());
  return rates;
}

std::int64_t CopyGroup::copies_in_sample() const {
  return slowdown_.fitted(std::min(steps_in(sample_window, copy_time_), max_copies_in_sample));
}

void CopyGroup::verify() {
  for (const auto& lane : lanes_) {
    make_current(*lane.route.worker);
    cudaStream_t stream = lane.stream.get();
    const bool through_source = is_pageable(lane.route.to);
    if (through_source) copy_and_wait(lane.from.data(), lane.to.data(), bytes_, stream);
    const auto tally = result_of<Tally>(stream, [&](Tally* found) {
      launch_check_random((through_source ? lane.from : lane.to).data(), bytes_, lane.seed, found, stream);
    });
    if (tally.wrong == 0) continue;
    const Device* other = lane.route.from.device == lane.route.worker ? lane.route.to.device : lane.route.from.device;
    turn_to(job_, *lane.route.worker, other == lane.route.worker ? nullptr : other);
    job_.mismatch(fmt::format("a copy from {} to {} arrived damaged, first at byte {}", name_of(lane.route.from),
                              name_of(lane.route.to), tally.first_wrong * sizeof(std::uint64_t)),
                  tally.wrong);
  }
}

}  // namespace gpuvet::gpu
