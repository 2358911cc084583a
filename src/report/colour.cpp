#include "report/colour.hpp"

#include <fmt/format.h>

#include "base/names.hpp"

namespace gpuvet::report {

std::string painted(std::string_view text, judge::Status status, bool colour) {
  // Green, dim, yellow, magenta and red, in the order of Status.
  constexpr std::array<std::string_view, 5> codes{"32", "2", "1;33", "1;35", "1;31"};
  return colour ? fmt::format("\x1b[{}m{}\x1b[0m", name_of(status, codes), text) : std::string(text);
}

}  // namespace gpuvet::report
