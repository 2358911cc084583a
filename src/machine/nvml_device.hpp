#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "machine/inventory.hpp"

namespace gpuvet::machine {

class Nvml;

/// One of NVML's indices.
struct NvmlDevice {
  /// Without an answer, perhaps only the index.
  Gpu gpu;
  enum class Answer {
    given,
    refused,      ///< We may not talk to it.
    lost,         ///< The driver cannot reach it.
    unsupported,  ///< NVML cannot even identify it, which says nothing of the GPU.
  } answer = Answer::given;
  /// Why there is no answer, as a clause.
  std::string reason;
  bool mig_enabled = false;
  bool compute_prohibited = false;
  std::vector<Gpu> slices;

  bool answered() const { return answer == Answer::given; }
};

/// What a MIG slice shares with its card, with the rest left empty.
Gpu as_slice_of(Gpu card);

/// `located` is told the PCI address as soon as that is known, since any later query may hang.
NvmlDevice read_nvml_device(const Nvml& nvml, unsigned index, const std::function<void(const std::string&)>& located);

}  // namespace gpuvet::machine
