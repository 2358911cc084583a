#pragma once

#include <string>
#include <vector>

#include "protocol/catalogue.hpp"
#include "workers/sdk/job.hpp"

/// SuperBench's parameters for Megatron, and the command line that they become.
namespace gpuvet::tools {

/// `presets` are other defaults, by the parameters' names.
std::vector<ParameterSpec> megatron_parameters(const Json& presets);

/// The script's arguments, less those that choose the precision and name DeepSpeed's config. Throws InputError, and
/// JobError if the data is missing.
std::vector<std::string> megatron_arguments(const sdk::Job& job);

/// `format` is "fp32", "fp16" or "bf16".
Json deepspeed_config(const sdk::Job& job, const std::string& format);

}  // namespace gpuvet::tools
