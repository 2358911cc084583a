#pragma once

#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include "launch/tools.hpp"

namespace gpuvet::launch {

/// scontrol is absent, stalled, failed or made no sense. It says nothing about the hardware.
class SlurmError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

struct SlurmNode {
  std::string name;
  /// "IDLE+DRAIN".
  std::string state;
  /// Without the user and time that scontrol adds. Empty if there is none.
  std::string reason;

  /// Whether it takes no new jobs, and will not until someone says so.
  bool is_out_of_service() const;
  /// Drained, and not also down, failing, in maintenance, about to reboot or the like.
  bool is_merely_drained() const;
};

/// Whether Slurm takes the text for one node, and not for a list, a range or all of them.
bool is_one_node_name(const std::string& text);

/// Slurm's controller, for calls that share one deadline. Each throws SlurmError.
class Scontrol {
 public:
  Scontrol(Clock::time_point deadline, Interrupts& interrupts) : deadline_(deadline), interrupts_(interrupts) {}

  /// With no name, the node that has this host's name or its NodeHostname.
  SlurmNode node(const std::optional<std::string>& name) const;
  void drain(const std::string& name, const std::string& reason) const;
  void undrain(const std::string& name) const;

 private:
  /// Throws only if there was no answer.
  ToolResult attempt(std::vector<std::string> arguments) const;
  std::string call(const std::vector<std::string>& arguments) const;

  Clock::time_point deadline_;
  Interrupts& interrupts_;
};

}  // namespace gpuvet::launch
