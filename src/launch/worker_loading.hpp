#pragma once

#include <string>
#include <vector>

#include "launch/interrupts.hpp"
#include "launch/workers.hpp"

namespace gpuvet::launch {

struct Loading {
  /// What the worker lacks and how to get that; empty if it can load.
  std::string obstacle;
  /// What a worker that can load still cannot do here.
  std::vector<std::string> notes = {};
};

/// One for each of `workers.all`. Beyond availability(), the dynamic loader maps each built-in worker with its
/// libraries and the driver's. It runs none of their code, so a sick driver is never called.
std::vector<Loading> try_loading(const Workers& workers, Interrupts& interrupts);

}  // namespace gpuvet::launch
