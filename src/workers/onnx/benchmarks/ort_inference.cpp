#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <thread>

#include "base/error.hpp"
#include "base/text.hpp"
#include "machine/cuda_devices.hpp"
#include "machine/host_limits.hpp"
#include "protocol/onnx_runtime.hpp"
#include "workers/onnx/inference.hpp"
#include "workers/sdk/benchmark.hpp"
#include "workers/sdk/device_parameter.hpp"
#include "workers/tools/onnx_export.hpp"

namespace gpuvet::benchmarks {
namespace {

/// Watches the job's GPU, and gives CUDA's number for it.
int open_gpu(sdk::Job& job, const ort::Runtime& runtime) {
  if (!runtime.has_provider("CUDAExecutionProvider")) {
    throw sdk::JobError(return_code::binary_missing,
                        runtime.title() +
                            " has no CUDA provider; install onnxruntime-gpu in its place, or set no_gpu "
                            "to measure the CPU");
  }
  const machine::CudaView view = machine::read_cuda_devices([](const std::string&) {});
  const std::string name = job.find<std::string>("device").value_or("0");
  for (int ordinal = 0; const machine::CudaDevice& device : view.devices) {
    if (parse_integer(name) == ordinal ||
        (name.size() > 4 && lower_case(device.gpu.uuid).starts_with(lower_case(name)))) {
      job.watch(device.gpu.uuid);
      return ordinal;
    }
    ++ordinal;
  }
  throw sdk::JobError(return_code::device_not_found,
                      view.problem.empty() ? fmt::format("CUDA has no GPU '{}'", printable(name)) : view.problem);
}

/// ONNX Runtime's own choice, a thread for each core, overlooks a cgroup's quota and the other ranks.
int threads_for(const sdk::Job& job) {
  const int share = std::max(1, machine::usable_cpus() / job.request().proc_num);
  return job.find<int>("num_threads").value_or(std::cmp_less(share, std::thread::hardware_concurrency()) ? share : 0);
}

std::vector<ort::Model> own_models(const sdk::Job& job) {
  std::vector<std::string> files = job.texts("onnx_models");
  std::ranges::copy_if(job.texts("pytorch_models"), std::back_inserter(files), names_onnx_file);
  std::vector<ort::Model> models;
  std::set<std::string> stems;
  for (const fs::path file : files) {
    if (std::error_code error; !fs::is_regular_file(file, error)) {
      throw InputError(fmt::format("there is no file {}", printable(file.string())));
    }
    const std::string stem = tools::label_of_file(file);
    if (!stems.insert(stem).second) {
      throw InputError(fmt::format("two files would both be reported as {}; rename or link one", stem));
    }
    models.push_back({.stem = stem, .file = file});
  }
  return models;
}

std::vector<std::string> named_models(const sdk::Job& job) {
  std::vector<std::string> names;
  for (const std::string& name : job.texts("pytorch_models")) {
    if (!names_onnx_file(name) && std::ranges::find(names, name) == names.end()) names.push_back(name);
  }
  if (!job.texts("pytorch_models").empty() || !job.texts("onnx_models").empty()) return names;
  return {"resnet50", "resnet101", "resnet152", "densenet169", "densenet201", "vgg11", "vgg13", "vgg16", "vgg19"};
}

void run(sdk::Job& job) {
  const std::vector<ort::Model> files = own_models(job);
  const ort::OpenSizes sizes{.batch_size = job.integer("batch_size"),
                             .seq_length = job.integer("seq_length"),
                             .shapes = ort::parse_shapes(job.texts("input_shapes"))};
  const ort::Runtime runtime;
  ort::SessionOptions options{.optimization = job.get<int>("graph_opt_level"), .threads = threads_for(job)};
  if (!job.flag("no_gpu")) options.gpu = open_gpu(job, runtime);
  job.note(runtime.title());

  // An export takes all the host's cores, so every one comes before the ranks start to measure.
  std::vector<ort::Model> exports;
  const std::string precision = job.text("precision");
  for (const std::string& name : named_models(job)) {
    job.attempt(name, [&] {
      exports.push_back({.stem = fmt::format("{}_{}", replace_all(precision, "float", "fp"), name),
                         .file = tools::exported_model(job, {name, precision, sizes.batch_size, sizes.seq_length}),
                         .is_ours = true,
                         .is_quantized = precision == "int8"});
    });
  }
  for (const ort::Model& model : exports) {
    job.attempt(model.stem, [&] { ort::measure_inference(job, runtime, model, options, {}); });
  }
  for (const ort::Model& model : files) {
    job.attempt(model.stem, [&] { ort::measure_inference(job, runtime, model, options, sizes); });
  }
}

}  // namespace

sdk::Benchmark ort_inference() {
  namespace parameter = sdk::parameter;
  auto names =
      parameter::texts("pytorch_models", {}, {},
                       "Names of torchvision's classifiers, lstm, bert-* or gpt2-*, or .onnx files. With no model here "
                       "or in `onnx_models`, ResNet-50 to 152, DenseNet-169 and 201, and VGG-11 to 19.");
  names.pattern = R"([a-z0-9][a-z0-9_-]*|.+\.onnx)";
  auto files = parameter::texts("onnx_models", {}, {}, "ONNX files of your own, which run as they are.");
  files.type = ParameterType::path;
  auto shapes = parameter::texts("input_shapes", {}, {},
                                 "For inputs whose sizes a file leaves open, such as pixels:1x3x640x640.");
  shapes.pattern = ".+:[0-9]{1,12}(x[0-9]{1,12})*";
  NeedSpec exporter = tools::export_need();
  exporter.unless.emplace(files.name, ".*");
  return {
      {.name = "ort-inference",
       .summary = "Latency of a model in ONNX Runtime, from input to output in the host's memory",
       .needs_gpu = true,
       .launch = Launch::each_gpu,
       .parameters =
           {names, files,
            parameter::text("precision", "float16", {"float32", "float16", "int8"}, "Of the named models."),
            parameter::at_most(
                3, parameter::integer("graph_opt_level", 3, 0, "From 0, for no optimisation, to 3, for all.")),
            parameter::at_most(1e6,
                               parameter::integer("batch_size", 32, 1, "Samples in a step, unless a file fixes them.")),
            parameter::at_most(
                1e6, parameter::integer("seq_length", 512, 1, "Tokens in a sample, unless a file fixes them.")),
            shapes, parameter::flag("no_gpu", "Run on the CPU."),
            parameter::at_most(4096, parameter::integer("num_threads", std::nullopt, 1,
                                                        "Threads on the CPU; unset, the processes share its cores.")),
            parameter::flag("skip_check", "Do not compare the output with the unoptimised model's on the CPU."),
            parameter::warmup_steps("num_warmup"), parameter::measured_steps("num_steps"), parameter::max_time(4),
            parameter::tolerance(0.5), sdk::device_parameter()},
       .metrics = {{"<model>_time", "ms", Better::lower,
                    "Mean time of a step. The model is `<fp32|fp16|int8>_<name>` or `file_<name>`, after `cpu_` on "
                    "the CPU, or `mixed_` if CUDA left heavy operators to the CPU"},
                   {"<model>_time_<percentile>", "ms", Better::lower, "50, 90, 95, 99 and 99.9."}},
       .needs = {{.kind = NeedKind::onnx_provider, .names = {"CUDA"}, .unless = {{"no_gpu", "true"}}}, exporter}},
      run};
}

}  // namespace gpuvet::benchmarks
