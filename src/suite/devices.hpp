#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "machine/inventory.hpp"
#include "protocol/plan.hpp"

namespace gpuvet::suite {

inline constexpr const char* visible_devices_variable = "CUDA_VISIBLE_DEVICES";

/// What a prefix assigns to CUDA_VISIBLE_DEVICES, as shell text up to the next space and without quotes.
std::optional<std::string> visible_devices_in(std::string_view prefix);
/// What the job's prefix, or else its environment, sets it to.
std::optional<std::string> visible_devices_of(const PlannedJob& job);

// These two need an inventory with at least one GPU, and throw InputError that names `place`.

/// The GPU with that index, UUID or start of a UUID.
const machine::Gpu& find_device(const std::string& name, const std::string& place, const machine::Inventory& inventory);

/// Refuses a value of CUDA_VISIBLE_DEVICES that spells out a UUID which the machine lacks.
void check_visible_uuids(const std::string& visible, const std::string& place, const machine::Inventory& inventory);

}  // namespace gpuvet::suite
