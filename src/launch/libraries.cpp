#include "launch/libraries.hpp"

#include <fnmatch.h>

#include <algorithm>
#include <functional>
#include <vector>

#include "base/environment.hpp"
#include "base/text.hpp"
#include "protocol/onnx_runtime.hpp"

namespace gpuvet::launch {
namespace {

using Folders = std::vector<fs::path>;

bool is_file(const fs::path& path) {
  std::error_code error;
  return fs::is_regular_file(path, error);
}

/// Adds what `pattern` matches under `root`, later versions first. Unlike glob(3), it takes `root` as plain text.
void add_matches(Folders& folders, const fs::path& root, const fs::path& pattern) {
  Folders level{root};
  for (const fs::path& part : pattern) {
    Folders next;
    for (const fs::path& folder : level) {
      if (part.native().find('*') == std::string::npos) {
        next.push_back(folder / part);
        continue;
      }
      std::error_code error;
      for (fs::directory_iterator entry(folder, error), end; !error && entry != end; entry.increment(error)) {
        if (::fnmatch(part.c_str(), entry->path().filename().c_str(), 0) == 0) next.push_back(entry->path());
      }
    }
    level = std::move(next);
  }
  std::sort(level.begin(), level.end(), std::greater<>());
  folders.insert(folders.end(), level.begin(), level.end());
}

void add_variable(Folders& folders, const char* name) {
  if (const auto value = environment_variable(name); value && !value->empty()) folders.emplace_back(*value);
}

/// Every format of the cache holds its paths as C strings, so its tables need no parsing.
void add_cached(Folders& folders, const std::string& soname) {
  for (const std::string& path : split(read_if_readable("/etc/ld.so.cache").value_or(""), '\0')) {
    if (path.starts_with('/') && path.ends_with('/' + soname)) folders.push_back(fs::path(path).parent_path());
  }
}

void add_toolkits(Folders& folders) {
  Folders toolkits;
  add_variable(toolkits, "CUDA_HOME");
  add_variable(toolkits, "CUDA_PATH");
  add_matches(toolkits, "/usr/local", "cuda*");
  add_variable(toolkits, "ROCM_PATH");
  add_matches(toolkits, "/opt", "rocm*");
  for (const fs::path& toolkit : toolkits) {
    for (const char* pattern : {"lib64", "lib", "targets/*/lib"}) add_matches(folders, toolkit, pattern);
  }
}

void add_recorded(Folders& folders) {
  const std::string text = read_if_readable(libexec_folder() / "library-folders.txt").value_or("");
  for (const std::string& line : split(text, '\n')) {
    if (!trim(line).empty()) folders.push_back(libexec_folder() / trim(line));
  }
}

void add_wheels(Folders& folders, const fs::path& pattern) {
  // Our own wheel's tree is a Python package, and its extras lie beside it whether or not the environment is active.
  if (is_file(install_root() / "__init__.py")) add_matches(folders, install_root().parent_path(), pattern);
  Folders prefixes;
  add_variable(prefixes, "VIRTUAL_ENV");
  add_variable(prefixes, "CONDA_PREFIX");
  for (const std::string& entry : split(environment_variable("PATH").value_or(""), ':')) {
    if (entry.empty() || !is_file(fs::path(entry) / "python3")) continue;
    // A system Python installs under local/, or for one user under ~/.local.
    prefixes.push_back(fs::path(entry) / "..");
    prefixes.push_back(fs::path(entry) / "../local");
    if (const auto home = environment_variable("HOME")) prefixes.push_back(fs::path(*home) / ".local");
    break;
  }
  for (const fs::path& prefix : prefixes) add_matches(folders, prefix, "lib*/python3*/*-packages" / pattern);
}

std::optional<fs::path> first_with(const Folders& folders, const std::string& soname) {
  const auto found =
      std::find_if(folders.begin(), folders.end(), [&](const fs::path& folder) { return is_file(folder / soname); });
  return found == folders.end() ? std::nullopt : std::optional(fs::absolute(*found));
}

/// It looks in the loader's order.
std::optional<fs::path> loaded_from(const std::string& soname, const std::string& library_path) {
  Folders folders;
  for (const std::string& entry : split(library_path, ':')) {
    if (!entry.empty()) folders.emplace_back(entry);
  }
  if (auto folder = first_with(folders, soname)) return folder;
  add_cached(folders, soname);
  add_matches(folders, "/usr/lib", "*64-linux-gnu");
  folders.insert(folders.end(), {"/lib64", "/usr/lib64", "/lib", "/usr/lib"});
  return first_with(folders, soname);
}

}  // namespace

bool loader_finds(const std::string& soname, const std::string& library_path) {
  return loaded_from(soname, library_path).has_value();
}

std::string library_version(const std::string& soname, const std::string& library_path) {
  std::optional<fs::path> file = soname == onnx_runtime_soname ? onnx_runtime_in(library_path) : std::nullopt;
  if (const auto folder = file ? std::nullopt : loaded_from(soname, library_path)) file = *folder / soname;
  if (!file) return {};
  std::error_code error;
  const std::string name = fs::canonical(*file, error).filename().string();
  if (name.starts_with(soname + '.')) return name.substr(name.find(".so.") + 4);
  const auto bytes = fs::file_size(*file, error);
  return error ? "" : (name == soname ? "" : name + ", ") + std::to_string(bytes) + " bytes";
}

std::optional<fs::path> find_library_folder(const std::string& soname) {
  Folders folders;
  add_toolkits(folders);
  add_recorded(folders);
  add_wheels(folders, "nvidia/*/lib");
  return first_with(folders, soname);
}

std::vector<fs::path> torch_folders(const std::string& soname, const std::string& library_path) {
  Folders folders;
  if (const auto loaders = loaded_from(soname, library_path)) folders.push_back(*loaders);
  add_recorded(folders);
  add_wheels(folders, "torch/lib");
  std::erase_if(folders, [&](const fs::path& folder) { return !is_file(folder / soname); });
  return folders;
}

std::optional<std::vector<fs::path>> onnx_runtime_folders(const std::string& library_path) {
  Folders folders;
  std::optional<fs::path> file = onnx_runtime_in(library_path);
  if (!file) {
    // What the user installed in the active environment goes before the system's.
    Folders candidates;
    add_wheels(candidates, "onnxruntime/capi");
    if (const auto conda = environment_variable("CONDA_PREFIX"); conda && !conda->empty()) {
      candidates.push_back(fs::path(*conda) / "lib");
    }
    for (auto folder = candidates.begin(); !file && folder != candidates.end(); ++folder) {
      file = onnx_runtime_in(folder->string());
    }
    if (!file) return loader_finds(onnx_runtime_soname, "") ? std::optional(folders) : std::nullopt;
    folders.push_back(fs::absolute(file->parent_path()));
  }
  add_matches(folders, fs::absolute(*file).parent_path().parent_path().parent_path(), "nvidia/*/lib");
  return folders;
}

std::optional<fs::path> find_beside_torch(const std::string& soname, const fs::path& torch_folder) {
  Folders folders;
  add_matches(folders, torch_folder.parent_path().parent_path(), "nvidia/*/lib");
  return first_with(folders, soname);
}

bool has_python_package(const std::string& name) {
  Folders folders;
  add_wheels(folders, name);
  return first_with(folders, "__init__.py").has_value();
}

}  // namespace gpuvet::launch
