#include "workers/ranks/nccl.hpp"

#include <fmt/format.h>

#include "base/text.hpp"
#include "machine/vendor.hpp"
#include "workers/sdk/job.hpp"

namespace gpuvet::ranks::nccl {

Symbol find(const char* name) {
  static const bool is_amd = machine::gpu_vendor() == machine::Vendor::amd;
  return is_amd ? find_symbol("RCCL", "librccl.so.1", name) : find_symbol("NCCL 2.13 or later", "libnccl.so.2", name);
}

void Library::check(int result, std::string_view action, int code) const {
  if (result == 0) return;
  const std::string detail = printable(trim(last_error(nullptr)));
  throw sdk::JobError(
      code, fmt::format("NCCL could not {}: {}{}{}", action, error_string(result), detail.empty() ? "" : ": ", detail));
}

void Library::grouped(std::string_view action, const std::function<void()>& calls, int code) const {
  check(group_start(), action, code);
  try {
    calls();
  } catch (...) {
    // A group left open would take in every later call of this thread.
    group_end();
    throw;
  }
  check(group_end(), action, code);
}

void Library::all_to_all(const void* sent, void* received, std::size_t bytes_for_each, int size,
                         Communicator communicator, Stream stream) const {
  grouped("exchange", [&] {
    for (int peer = 0; peer < size; ++peer) {
      const std::size_t offset = static_cast<std::size_t>(peer) * bytes_for_each;
      check(send(static_cast<const char*>(sent) + offset, bytes_for_each, Type::uint8, peer, communicator, stream),
            "send");
      check(recv(static_cast<char*>(received) + offset, bytes_for_each, Type::uint8, peer, communicator, stream),
            "receive");
    }
  });
}

}  // namespace gpuvet::ranks::nccl
