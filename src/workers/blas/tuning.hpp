#pragma once

#include <cstddef>
#include <functional>

#include "base/units.hpp"

namespace gpuvet::gpu {

/// The fastest of `ways`, by successive halving: all are tried once, the faster half again, and so on, so that the
/// trials go to the close calls. The ways are in order of promise, and the later ones go untried if `limit` is short.
std::size_t fastest_way(std::size_t ways, Seconds limit, const std::function<Seconds(std::size_t way)>& trial);

}  // namespace gpuvet::gpu
