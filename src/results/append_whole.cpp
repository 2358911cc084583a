#include "results/append_whole.hpp"

#include <unistd.h>

#include <system_error>

#include "base/descriptor.hpp"
#include "base/error.hpp"

namespace gpuvet::results {

void append_whole(int file, std::string_view bytes, const std::string& name) {
  if (bytes.empty()) return;
  const ssize_t first = ::write(file, bytes.data(), bytes.size());
  const std::size_t written = first < 0 ? 0 : static_cast<std::size_t>(first);
  if (written == bytes.size()) return;
  const off_t start = ::lseek(file, 0, SEEK_CUR) - static_cast<off_t>(written);
  try {
    write_all(file, bytes.substr(written), name);
  } catch (const std::system_error&) {
    if (written > 0 && ::ftruncate(file, start) != 0) throw_errno("cannot write the whole last row of " + name);
    throw;
  }
}

}  // namespace gpuvet::results
