#pragma once

#include <string>
#include <string_view>

// sys_info.json is sent to vendors and attached to tickets, and root can read more than belongs there.
namespace gpuvet::info {

bool is_secret_sysctl(std::string_view name);

/// Without a user and password in a URL, or the settings in a FUSE connection string.
std::string public_mount_source(std::string source);
/// A value stays only if its option is known to be harmless, or it is a plain number under an innocent name.
std::string public_mount_options(std::string_view options);

/// Without the OEM strings, in which hypervisors pass credentials to a guest.
std::string public_dmidecode(const std::string& text);

}  // namespace gpuvet::info
