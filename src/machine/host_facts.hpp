#pragma once

#include "machine/inventory.hpp"

namespace gpuvet::machine {

Host read_host();

bool in_container();

}  // namespace gpuvet::machine
