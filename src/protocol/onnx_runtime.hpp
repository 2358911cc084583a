#pragma once

#include <optional>
#include <string>

#include "base/files.hpp"
#include "base/text.hpp"

namespace gpuvet {

/// A catalogue that lists it gets any ONNX Runtime. Its wheels name the file only by release, as in
/// libonnxruntime.so.1.30.0, so the loader cannot find it, and supervisor and worker both look for it themselves.
inline constexpr const char* onnx_runtime_soname = "libonnxruntime.so.1";

/// Whether an item of `pytorch_models` is a file of the user's, and not a model to export.
inline bool names_onnx_file(const std::string& model) { return model.ends_with(".onnx"); }

/// The first in these folders, which are separated as in LD_LIBRARY_PATH.
inline std::optional<fs::path> onnx_runtime_in(const std::string& folders) {
  for (const std::string& folder : split(folders, ':')) {
    std::optional<fs::path> last;
    std::error_code error;
    for (fs::directory_iterator entry(folder, error), end; !error && entry != end; entry.increment(error)) {
      if (entry->path().filename().string().starts_with(onnx_runtime_soname) && last < entry->path()) {
        last = entry->path();
      }
    }
    if (last) return last;
  }
  return std::nullopt;
}

}  // namespace gpuvet
