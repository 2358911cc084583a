// gpuvet-info PART: prints one part of sys_info.json, as JSON lines that each add a fact.

#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <exception>

#include "base/descriptor.hpp"
#include "base/error.hpp"
#include "info/parts.hpp"

int main(int argc, char** argv) {
  using namespace gpuvet;
  const auto* part = std::ranges::find(info::parts, argc == 2 ? argv[1] : "", &info::Part::name);
  if (part == info::parts.end()) {
    std::fputs("gpuvet-info is started by gpuvet node info\n", stderr);
    return static_cast<int>(ExitCode::bad_input);
  }
  try {
    part->read(
        info::Notes([](const Json& note) { write_all(STDOUT_FILENO, dump_json(note) + '\n', "standard output"); }));
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return static_cast<int>(ExitCode::incomplete);
  }
  return static_cast<int>(ExitCode::ok);
}
