#include "workers/host/buffer.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <sys/mman.h>

#include <algorithm>

#include "base/error.hpp"
#include "base/units.hpp"
#include "protocol/return_code.hpp"
#include "workers/sdk/job.hpp"

namespace gpuvet::host {

Buffer::Buffer(std::size_t bytes) : bytes_(bytes) {
  constexpr std::size_t huge_page_bytes = 2 * mib;
  const std::size_t mapped = bytes + huge_page_bytes;
  start_ = mmap(nullptr, mapped, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (start_ == MAP_FAILED) throw_errno(fmt::format("cannot allocate {} bytes", bytes));
  mapping_ = {start_, Unmap{mapped}};
  std::size_t space = mapped;
  std::align(huge_page_bytes, bytes, start_, space);
  // A kernel without huge pages refuses, and small ones then serve.
  madvise(start_, bytes, MADV_HUGEPAGE);
}

void Buffer::Unmap::operator()(void* address) const { munmap(address, bytes); }

void Buffer::place(const Topology& topology, const std::vector<int>& nodes, const Cpu& user) {
  if (nodes.empty() || topology.place(as<std::byte>(), nodes)) return;
  const bool first_touch_will_do = std::ranges::find(nodes, user.node) != nodes.end();
  if (first_touch_will_do) return;
  throw sdk::JobError(return_code::exception,
                      fmt::format("the kernel refused to place memory on NUMA node {}; in a container, that takes "
                                  "the capability SYS_NICE",
                                  fmt::join(nodes, ",")));
}

}  // namespace gpuvet::host
