#pragma once

#include <optional>

namespace gpuvet::machine {

/// Whose GPUs a machine is judged by. One with none counts as NVIDIA's.
enum class Vendor { nvidia, amd };

/// What GPUVET_VENDOR says, if it is set. Throws InputError.
std::optional<Vendor> named_vendor();

/// That, or else AMD for a machine with no NVIDIA GPU and either an Instinct or, if NVIDIA's driver is not loaded, a
/// Radeon card. It reads no file that asks a device, and so cannot hang.
Vendor gpu_vendor();

}  // namespace gpuvet::machine
