#pragma once

#include <optional>
#include <string>
#include <vector>

#include "machine/nvml_device.hpp"

namespace gpuvet::machine {

/// Points into the list that it was chosen from.
struct Choice {
  const NvmlDevice* card = nullptr;
  /// Null if the whole card was named.
  const Gpu* slice = nullptr;

  bool operator==(const Choice&) const = default;
};

struct Selection {
  std::vector<Choice> choices;
  /// A UUID names the same GPU to NVML and to CUDA, while an index may not.
  bool by_uuid = false;
};

/// Reads a value of CUDA_VISIBLE_DEVICES as CUDA does: indices, or unique prefixes of UUIDs, up to the first entry
/// that names nothing. Unset selects all, and a repeated device none. Indices count only the devices that answered.
Selection select_visible(const std::optional<std::string>& variable, const std::vector<NvmlDevice>& devices);

}  // namespace gpuvet::machine
