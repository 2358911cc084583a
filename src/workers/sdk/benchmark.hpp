#pragma once

#include <functional>
#include <string>
#include <vector>

#include "protocol/catalogue.hpp"
#include "protocol/return_code.hpp"
#include "workers/sdk/job.hpp"
#include "workers/sdk/parameters.hpp"

namespace gpuvet::sdk {

/// A file `benchmarks/foo_bar.cpp` of a worker defines `sdk::Benchmark gpuvet::benchmarks::foo_bar()`, and the build
/// lists it in that worker.
struct Benchmark {
  BenchmarkSpec spec;
  std::function<void(Job&)> run;
};

struct Worker {
  std::string name;
  /// See Catalogue::libraries.
  std::vector<std::string> libraries;
  std::vector<Benchmark> benchmarks;
};

/// A worker's whole main function: `catalogue` prints what it offers, and `run` does the job on standard input.
int worker_main(int argc, char** argv, Worker worker);

}  // namespace gpuvet::sdk
