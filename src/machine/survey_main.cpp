// Prints the inventory as JSON lines, each replacing the one before. It is a program of its own because a driver call
// can hang for good, and then the last line says where.

#include <unistd.h>

#include <cstdio>
#include <exception>

#include "base/descriptor.hpp"
#include "base/error.hpp"
#include "machine/survey.hpp"

int main(int argc, char** /*argv*/) {
  using namespace gpuvet;
  if (argc > 1) {
    std::fputs("gpuvet-survey takes no arguments\n", stderr);
    return static_cast<int>(ExitCode::bad_input);
  }
  try {
    machine::survey([](const machine::Inventory& inventory) {
      write_all(STDOUT_FILENO, dump_json(machine::to_json(inventory)) + '\n', "standard output");
    });
  } catch (const std::exception& error) {
    std::fprintf(stderr, "gpuvet-survey: %s\n", error.what());
    return static_cast<int>(ExitCode::incomplete);
  }
  return static_cast<int>(ExitCode::ok);
}
