#pragma once

#include <string>

#include "judge/verdict.hpp"
#include "machine/inventory.hpp"

namespace gpuvet::judge {

/// "GPU 3", by the number that nvidia-smi shows; "GPU 3 MIG-1a2b3c4d" for a slice; "host" for an empty UUID.
std::string subject_name(const machine::Inventory& inventory, const std::string& uuid);

/// A finding with its node, device, serial and subject filled in.
Finding finding_about(const machine::Inventory& inventory, const std::string& uuid, Status status, std::string code,
                      std::string check);

}  // namespace gpuvet::judge
