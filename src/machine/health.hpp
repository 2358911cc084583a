#pragma once

namespace gpuvet::machine {

struct Health {};

}  // namespace gpuvet::machine
