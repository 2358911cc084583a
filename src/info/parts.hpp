#pragma once

#include <array>
#include <string_view>

#include "info/notes.hpp"

// What gpuvet-info reads from /proc, /sys and NVML. Any of it can hang, so each part has a process of its own.
namespace gpuvet::info {

void read_system(const Notes& notes);
void read_cpu(const Notes& notes);
void read_memory(const Notes& notes);
void read_storage(const Notes& notes);
void read_network(const Notes& notes);
void read_pci(const Notes& notes);
void read_gpus(const Notes& notes);

struct Part {
  /// The section that it fills most of.
  std::string_view name;
  void (*read)(const Notes&);
};

inline constexpr std::array<Part, 7> parts{{{"System", read_system},
                                            {"CPU", read_cpu},
                                            {"Memory", read_memory},
                                            {"Storage", read_storage},
                                            {"Network", read_network},
                                            {"PCIe", read_pci},
                                            {"Accelerator", read_gpus}}};

}  // namespace gpuvet::info
