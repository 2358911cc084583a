#pragma once

#include <string>
#include <vector>

#include "info/notes.hpp"

namespace gpuvet::info {

/// A program whose text SuperBench has in sys_info.json. None of them talks to a daemon or a network.
struct Tool {
  std::vector<std::string> arguments;
  /// What is unread without it. The first is where its answer goes.
  std::vector<std::string> keys;
  /// False if the text makes no sense.
  bool (*take)(const Notes& notes, const std::string& key, const std::string& output);
};

std::vector<Tool> tools_for_this_machine();

}  // namespace gpuvet::info
