#include <algorithm>
#include <cstdint>
#include <stdexcept>

#include "base/environment.hpp"
#include "fuzz/targets.hpp"

namespace gpuvet::fuzz {
namespace {

const Target& chosen_target() {
  const std::string name = environment_variable("GPUVET_FUZZ_TARGET").value_or("");
  const auto found = std::ranges::find(targets(), name, &Target::name);
  if (found == targets().end()) throw std::invalid_argument("GPUVET_FUZZ_TARGET must name a folder of the corpus");
  return *found;
}

}  // namespace
}  // namespace gpuvet::fuzz

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* bytes, std::size_t size) {
  static const gpuvet::fuzz::Target& target = gpuvet::fuzz::chosen_target();
  target.feed({reinterpret_cast<const char*>(bytes), size});
  return 0;
}
