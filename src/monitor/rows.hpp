#pragma once

#include <string>

#include "monitor/sample.hpp"

// Each gives one line, with its newline.
namespace gpuvet::monitor {

/// SuperBench's monitor.jsonl, with more keys.
std::string jsonl_row(const Sample& sample);

/// GPU Benchmark's CSV. A cell is empty where there is no value.
std::string csv_header(std::size_t gpus);
std::string csv_row(const Sample& sample, std::size_t gpus);

}  // namespace gpuvet::monitor
