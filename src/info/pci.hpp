#pragma once

#include <string>

#include "base/files.hpp"

namespace gpuvet::info {

/// The address of the PCI function behind a folder of /sys, such as /sys/class/net/eth0; empty if there is none.
std::string pci_address_of(const fs::path& folder);

/// Vendor and product as the system's pci.ids names them, or as their numbers.
std::string pci_name(const std::string& address);

}  // namespace gpuvet::info
