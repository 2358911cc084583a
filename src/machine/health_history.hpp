#pragma once

#include <string>

#include "machine/health.hpp"

namespace gpuvet::machine {

/// Empty if the system does not show it.
std::string read_boot_id();
double seconds_since_boot();

/// The key of a reading's counter or sighting in a HealthHistory.
std::string history_key(const HealthReading& reading, const std::string& name);

/// Sets the history of `health` to this boot's with its readings added, and keeps that in the state folder for the next
/// run. `earlier` is this run's last look, if any, which serves where nothing can be kept. What goes wrong is noted in
/// `health`, and never thrown.
void remember(Health& health, const Health* earlier);

}  // namespace gpuvet::machine
