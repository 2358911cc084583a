#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

namespace gpuvet {

std::optional<std::string> environment_variable(const char* name);

std::string host_name();

/// gpuvet's release, such as "0.1.0".
std::string_view version();

/// The folder that holds bin/, libexec/ and share/, found from the running program so that the tree can be moved.
std::filesystem::path install_root();
/// Workers, their catalogues and gpuvet's other helper programs.
std::filesystem::path libexec_folder();
/// Holds suites/ and data/.
std::filesystem::path share_folder();

/// For what one run remembers for the next: GPUVET_STATE_DIR, else /var/lib/gpuvet for root, else gpuvet/ in the
/// user's XDG state folder. It need not exist or be writable. None for a user without a home.
std::optional<std::filesystem::path> state_folder();

}  // namespace gpuvet
