#pragma once

#include <gmock/gmock.h>

#include <functional>
#include <string>
#include <vector>

#include "suite/plan.hpp"
#include "suite/suite.hpp"

namespace gpuvet::suite::test {

/// `stream` runs once, `gemm` on each GPU and `copy` on each in turn; `command` takes a shell line.
std::vector<BenchmarkSpec> catalogue();

/// Its UUIDs are "GPU-aaaa0000", "GPU-bbbb0000" and so on.
machine::Inventory machine_with(int gpus);

/// Places read "suite.yaml:<line>".
Suite load(const std::string& yaml, const std::vector<std::string>& overrides = {});

/// A suite whose `benchmarks` are these lines. The first is line 3 of the file.
std::string benchmarks(const std::string& lines);

/// The message of the InputError that `action` must throw.
std::string error_of(const std::function<void()>& action);
std::string load_error(const std::string& yaml, const std::vector<std::string>& overrides = {});

std::vector<std::string> keys_of(const Suite& suite);

}  // namespace gpuvet::suite::test
