#include "unit/suite/support.hpp"

#include <unistd.h>

#include "base/error.hpp"
#include "base/text.hpp"
#include "protocol/parameters.hpp"

namespace gpuvet::suite::test {
namespace {

/// The working folder while it lives, so that messages hold no path that changes from run to run.
class ScratchFolder {
 public:
  ScratchFolder() {
    fs::create_directories(path_);
    fs::current_path(path_);
  }
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder() {
    std::error_code ignored;
    fs::current_path(previous_, ignored);
    fs::remove_all(path_, ignored);
  }

 private:
  fs::path previous_ = fs::current_path();
  fs::path path_ = fs::temp_directory_path() / fmt::format("gpuvet-suite-test-{}", getpid());
};

}  // namespace

std::vector<BenchmarkSpec> catalogue() {
  using enum ParameterType;
  const ParameterSpec devices{.name = "devices", .type = device, .list = true};
  std::vector<BenchmarkSpec> all = {
      {.name = "stream",
       .parameters = {{.name = "size", .default_value = 64, .minimum = 1},
                      {.name = "num_loops"},
                      {.name = "cores", .list = true},
                      {.name = "offset", .type = number},
                      {.name = "label", .type = text, .default_value = "none"},
                      {.name = "check_data", .type = flag, .default_value = false},
                      devices}},
      {.name = "gemm",
       .needs_gpu = true,
       .launch = Launch::each_gpu,
       .parameters = {{.name = "precision", .type = text, .list = true, .choices = {"fp16", "fp32", "fp64"}},
                      {.name = "device", .type = device}}},
      {.name = "copy", .needs_gpu = true, .launch = Launch::each_gpu_in_turn},
      {.name = "command", .parameters = {{.name = "command", .type = shell_line, .required = true}}},
  };
  for (BenchmarkSpec& benchmark : all) add_common_parameters(benchmark);
  return all;
}

machine::Inventory machine_with(int gpus) {
  machine::Inventory inventory;
  for (int i = 0; i < gpus; ++i) {
    inventory.gpus.push_back({.uuid = "GPU-" + std::string(4, static_cast<char>('a' + i)) + "0000"});
  }
  return inventory;
}

Suite load(const std::string& yaml, const std::vector<std::string>& overrides) {
  const ScratchFolder folder;
  write_by_rename(fs::absolute("suite.yaml"), yaml);
  return load_suite("suite.yaml", overrides, catalogue());
}

std::string benchmarks(const std::string& lines) {
  return "superbench:\n  benchmarks:\n    " + join(split(lines, '\n'), "\n    ") + "\n";
}

std::string error_of(const std::function<void()>& action) {
  try {
    action();
  } catch (const InputError& error) {
    return error.what();
  }
  ADD_FAILURE() << "the input was accepted";
  return {};
}

std::string load_error(const std::string& yaml, const std::vector<std::string>& overrides) {
  return error_of([&] { load(yaml, overrides); });
}

std::vector<std::string> keys_of(const Suite& suite) {
  std::vector<std::string> keys;
  keys.reserve(suite.entries.size());
  for (const Entry& entry : suite.entries) keys.push_back(entry.key);
  return keys;
}

}  // namespace gpuvet::suite::test
