#pragma once

#include "base/units.hpp"
#include "launch/interrupts.hpp"
#include "machine/health.hpp"
#include "machine/inventory.hpp"

namespace gpuvet::launch {

// What gpuvet-health has not answered within `limit`, or before a signal, is left waiting. GPUs that are not ours are
// not waited for. The history is for machine::remember() to fill in.

machine::Health read_health(const machine::HealthPolicy& policy, const machine::Inventory& inventory, Seconds limit,
                            Interrupts& interrupts);

struct SurveyedHealth {
  machine::Inventory inventory;
  machine::Health health;
};

/// Side by side, since starting CUDA takes longer than all the readings.
SurveyedHealth survey_and_read_health(const machine::HealthPolicy& policy, Seconds limit, Interrupts& interrupts);

}  // namespace gpuvet::launch
