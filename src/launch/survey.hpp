#pragma once

#include <optional>
#include <string>

#include "base/units.hpp"
#include "launch/informant.hpp"
#include "launch/interrupts.hpp"
#include "machine/inventory.hpp"

namespace gpuvet::launch {

enum class SurveyScope {
  granted,
  granted_without_cuda,
  /// Also the GPUs that variables such as CUDA_VISIBLE_DEVICES hide.
  all_without_cuda,
};

/// gpuvet-survey at work, for a caller that listens to another program beside it.
class Survey {
 public:
  explicit Survey(SurveyScope scope);
  Survey(const Survey&) = delete;
  Survey& operator=(const Survey&) = delete;
  ~Survey() = default;

  Informant& informant() { return informant_; }
  /// True before the program has ended, since letting go of the driver can hang too.
  bool is_over() const;
  /// As far as it has got.
  machine::Inventory inventory() const;

 private:
  std::optional<machine::Inventory> latest_;
  Informant informant_;
};

/// The machine as gpuvet-survey saw it. A driver call can hang or crash, so none is made in this process; if the
/// survey does, or a signal comes, the inventory is as far as it got and `unfinished` says where.
machine::Inventory survey(Seconds limit, Interrupts& interrupts, SurveyScope scope = SurveyScope::granted);

/// Why an inventory has no GPU, as a clause: "no NVIDIA driver is installed".
std::string why_no_gpu(const machine::Inventory& inventory);

}  // namespace gpuvet::launch
