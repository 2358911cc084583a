#include "machine/memory_allowance.hpp"

#include <fmt/format.h>
#include <sys/resource.h>

#include <algorithm>
#include <limits>
#include <tuple>

#include "base/text.hpp"
#include "base/units.hpp"
#include "machine/host_limits.hpp"
#include "machine/sysroot.hpp"

namespace gpuvet::machine {
namespace {

/// A cgroup that looks full may still have room, once the kernel reclaims. So small inputs are always tried.
constexpr double least_allowance = 64 * mega;

double own_bytes(const char* key) {
  const std::string value = value_of(read_value("/proc/self/status"), key);
  return parse_number(split(value, ' ').front()).value_or(0) * kib;
}

}  // namespace

MemoryAllowance::MemoryAllowance(double share) : share_(share) {
  const auto usable = usable_memory_bytes();
  double left = usable ? static_cast<double>(*usable) : std::numeric_limits<double>::infinity();
  for (const auto& [resource, key, bound] :
       {std::tuple(RLIMIT_AS, "VmSize", "by ulimit -v"), std::tuple(RLIMIT_DATA, "VmData", "by ulimit -d")}) {
    rlimit limit{};
    if (::getrlimit(resource, &limit) != 0 || limit.rlim_cur == RLIM_INFINITY) continue;
    const double room = static_cast<double>(limit.rlim_cur) - own_bytes(key);
    if (room >= left) continue;
    left = room;
    bound_ = bound;
  }
  bytes_ = std::max(share * left, least_allowance);
}

std::string MemoryAllowance::text() const {
  return fmt::format("the limit of {:.0f} MB, which is {:.0f}% of the memory that is left to gpuvet {}", bytes_ / mega,
                     share_ * 100, bound_);
}

}  // namespace gpuvet::machine
