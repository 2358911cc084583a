// Prints the inventory as JSON lines, each replacing the one before. It is a program of its own because a driver call
// can hang for good, and then the last line says where. With --all, no variable hides a GPU.

#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <exception>
#include <string_view>

#include "base/descriptor.hpp"
#include "base/error.hpp"
#include "machine/amd_nodes.hpp"
#include "machine/survey.hpp"

int main(int argc, char** argv) {
  using namespace gpuvet;
  const bool starts_cuda = argc == 1;
  const bool takes_all = argc == 3 && std::string_view(argv[2]) == "--all";
  if ((argc > 2 && !takes_all) || (argc > 1 && std::string_view(argv[1]) != "--no-cuda")) {
    std::fputs("gpuvet-survey takes no arguments but --no-cuda [--all]\n", stderr);
    return static_cast<int>(ExitCode::bad_input);
  }
  if (takes_all) {
    for (const char* variable : machine::amd_visibility_variables) ::unsetenv(variable);
  }
  try {
    machine::survey(
        [](const machine::Inventory& inventory) {
          write_all(STDOUT_FILENO, dump_json(machine::to_json(inventory)) + '\n', "standard output");
        },
        starts_cuda);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "gpuvet-survey: %s\n", error.what());
    return static_cast<int>(ExitCode::incomplete);
  }
  return static_cast<int>(ExitCode::ok);
}
