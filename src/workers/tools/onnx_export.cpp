#include "workers/tools/onnx_export.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>
#include <unistd.h>

#include <algorithm>
#include <cctype>
#include <cerrno>
#include <system_error>

#include "base/environment.hpp"
#include "base/search_path.hpp"
#include "base/text.hpp"
#include "machine/host_limits.hpp"
#include "protocol/return_code.hpp"
#include "workers/tools/tool.hpp"

namespace gpuvet::tools {
namespace {

constexpr const char* exported_file = "model.onnx";

/// FNV-1a, which unlike std::hash is the same in every build.
std::uint32_t text_digest(std::string_view text) {
  std::uint32_t digest = 2166136261U;
  for (const char c : text) digest = (digest ^ static_cast<unsigned char>(c)) * 16777619U;
  return digest;
}

/// The helper's text is part of it, so another release never takes this one's exports.
std::string export_key(const NamedModel& model, const fs::path& helper) {
  if (!matches_whole(model.name, "[a-z0-9][a-z0-9_-]{0,63}")) {
    throw sdk::JobError(
        return_code::invalid_argument,
        fmt::format("'{}' is not a model's name, such as resnet50 or bert-base", printable(model.name)));
  }
  const auto text = read_if_readable(helper);
  if (!text) throw sdk::JobError(return_code::binary_missing, fmt::format("{} is missing", helper.string()));
  const bool has_sequences = matches_whole(model.name, "lstm|bert-.*|gpt2-.*");
  return fmt::format("{}.{}.b{}{}.{:08x}", model.name, model.precision, model.batch_size,
                     has_sequences ? fmt::format(".s{}", model.seq_length) : "", text_digest(*text));
}

fs::path active_python() {
  for (const char* variable : {"VIRTUAL_ENV", "CONDA_PREFIX"}) {
    const fs::path python = fs::path(environment_variable(variable).value_or("")) / "bin/python3";
    if (python.is_absolute() && ::access(python.c_str(), X_OK) == 0) return python;
  }
  if (const auto python = find_on_path("python3")) return *python;
  throw sdk::JobError(
      return_code::binary_missing,
      "exporting a named model needs python3 with torch, torchvision and onnx, and there is none on PATH");
}

/// Waits for it. False on a file system that has no locks.
bool take_lock(sdk::Job& job, const Descriptor& lock) {
  bool is_held = false;
  wait_until(job, [&] {
    is_held = ::flock(lock.get(), LOCK_EX | LOCK_NB) == 0;
    return is_held || (errno != EWOULDBLOCK && errno != EINTR);
  });
  return is_held;
}

/// The folder appears whole or not at all. It holds more than one file when the weights exceed 2 GB.
void export_into(sdk::Job& job, const NamedModel& model, const fs::path& helper, const fs::path& folder) {
  fs::create_directories(folder.parent_path());
  const std::string lock_file = folder.string() + ".lock";
  const Descriptor lock(::open(lock_file.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666));
  if (!lock.is_open()) throw std::system_error(errno, std::generic_category());
  const bool is_alone = take_lock(job, lock);
  if (fs::exists(folder / exported_file)) return;

  // Some shared file systems lock only within a node. With the lock, the name is that of any export that was killed.
  const fs::path staging = fmt::format("{}.partial-{}-{}", folder.string(), host_name(), is_alone ? 0 : ::getpid());
  const fs::path python = active_python();
  fs::remove_all(staging);
  fs::create_directory(staging);
  const Outcome outcome = run_tool(
      job,
      {.arguments = {python.string(), helper.string(), model.name, (staging / exported_file).string(), "--precision",
                     model.precision, "--batch-size", std::to_string(model.batch_size), "--seq-length",
                     std::to_string(model.seq_length)},
       .environment = {{"CUDA_VISIBLE_DEVICES", ""}, {"OMP_NUM_THREADS", std::to_string(machine::usable_cpus())}}});
  // Only an empty folder is replaced, so of two exports at once the first stays.
  std::error_code error;
  if (outcome.failure.empty()) fs::rename(staging, folder, error);
  fs::remove_all(staging);
  outcome.require_success(return_code::model_creation);
  if (!fs::exists(folder / exported_file)) {
    throw sdk::JobError(return_code::model_creation,
                        fmt::format("{} holds no {}; delete that folder", folder.string(), exported_file));
  }
}

}  // namespace

fs::path exported_model(sdk::Job& job, const NamedModel& model) {
  const fs::path helper = share_folder() / "python/export_onnx.py";
  const auto state = state_folder();
  if (!state) {
    throw sdk::JobError(return_code::model_creation, "there is no folder to keep exports in; set GPUVET_STATE_DIR");
  }
  const fs::path folder = fs::absolute(*state) / "onnx" / export_key(model, helper);
  try {
    if (!fs::exists(folder / exported_file)) {
      job.progress("exporting " + model.name);
      export_into(job, model, helper, folder);
    }
  } catch (const std::system_error& error) {
    throw sdk::JobError(return_code::model_creation,
                        fmt::format("cannot keep the export in {}: {}; set GPUVET_STATE_DIR to a folder that you own",
                                    folder.parent_path().string(), error.code().message()));
  }
  return folder / exported_file;
}

NeedSpec export_need() {
  return {.kind = NeedKind::python_package,
          .names = {"torch", "torchvision", "onnx"},
          .purpose = "exporting its models",
          .unless = {{"pytorch_models", R"(.*\.onnx)"}}};
}

std::string label_of_file(const fs::path& file) {
  std::string label = "file_" + file.stem().string();
  std::ranges::replace_if(label, [](unsigned char c) { return std::isalnum(c) == 0 && c != '-' && c != '.'; }, '_');
  return label;
}

}  // namespace gpuvet::tools
