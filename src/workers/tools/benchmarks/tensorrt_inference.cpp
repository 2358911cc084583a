#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "base/error.hpp"
#include "base/text.hpp"
#include "protocol/onnx_runtime.hpp"
#include "workers/sdk/benchmark.hpp"
#include "workers/tools/onnx_export.hpp"
#include "workers/tools/tool.hpp"
#include "workers/tools/trtexec_output.hpp"

namespace gpuvet::benchmarks {
namespace {

/// Each release of TensorRT refuses some options of the one before, so they are taken from its help.
struct Trtexec {
  fs::path program;
  std::set<std::string> options;

  /// From release 11 on, the precision is that of the model's own tensors.
  bool casts() const { return options.contains("--fp16"); }
};

Trtexec find_trtexec(sdk::Job& job) {
  Trtexec trtexec{.program = tools::find_tool(job, "trtexec", "install TensorRT")};
  const tools::Outcome help = tools::run_tool(job, {.arguments = {trtexec.program, "--help"}, .timeout = Seconds(120)});
  for (const std::string& line : split(help.output, '\n')) {
    const std::string_view text = trim(line);
    if (text.starts_with("--")) trtexec.options.emplace(text.substr(0, text.find_first_of("= [,")));
  }
  if (trtexec.options.contains("--onnx")) return trtexec;
  help.require_success(return_code::tool_failed);
  throw tools::unreadable("trtexec --help", tools::UnknownOutput("it does not offer --onnx"));
}

std::vector<std::string> arguments_for(const sdk::Job& job, const Trtexec& trtexec, const fs::path& model) {
  std::vector<std::string> arguments{trtexec.program, "--onnx=" + model.string(), "--percentile=99",
                                     fmt::format("--iterations={}", job.integer("iterations"))};
  if (job.text("precision") != "fp32" && trtexec.casts()) arguments.push_back("--" + job.text("precision"));
  if (const auto seconds = job.get<double>("duration"); seconds > 0)
    arguments.push_back(fmt::format("--duration={}", seconds));
  // Before pools, which may take all memory, the default was 16 MiB.
  if (!trtexec.options.contains("--memPoolSize")) arguments.emplace_back("--workspace=8192");
  // These undo later defaults, which would put another method under the same names.
  for (const char* option : {"--includeDataTransfers", "--noCudaGraph", "--noSpinWait"}) {
    if (trtexec.options.contains(option)) arguments.emplace_back(option);
  }
  return arguments;
}

std::string label_of(const std::string& model) { return names_onnx_file(model) ? tools::label_of_file(model) : model; }

fs::path file_of(sdk::Job& job, const Trtexec& trtexec, const std::string& model) {
  const bool needs_cast = job.text("precision") != "fp32" && !trtexec.casts();
  if (needs_cast && (names_onnx_file(model) || job.text("precision") == "int8")) {
    throw sdk::JobError(return_code::no_supported_precision,
                        fmt::format("this trtexec cannot cast it to {}; give a .onnx file that is already converted, "
                                    "with the precision fp32",
                                    job.text("precision")));
  }
  if (!names_onnx_file(model)) {
    return tools::exported_model(job, {.name = model,
                                       .precision = needs_cast ? "float16" : "float32",
                                       .batch_size = job.integer("batch_size"),
                                       .seq_length = job.integer("seq_length")});
  }
  if (std::error_code error; !fs::is_regular_file(model, error)) {
    throw sdk::JobError(return_code::invalid_argument, "there is no such file");
  }
  return model;
}

void measure(sdk::Job& job, const Trtexec& trtexec, const std::string& model) {
  const fs::path file = file_of(job, trtexec, model);
  job.progress("building and timing " + label_of(model));
  const tools::Outcome outcome = tools::run_tool(job, {.arguments = arguments_for(job, trtexec, file)});
  outcome.require_success(return_code::tool_failed);
  try {
    for (const auto& [name, ms] : tools::parse_trtexec(outcome.output)) job.report(label_of(model) + '_' + name, ms);
  } catch (const tools::UnknownOutput& error) {
    throw tools::unreadable("trtexec", error);
  }
}

void run(sdk::Job& job) {
  const std::vector<std::string> models = job.texts("pytorch_models");
  if (models.empty()) throw InputError("pytorch_models is empty, so there is nothing to measure");
  for (const std::string& model : models) {
    if (std::ranges::count(models, label_of(model), label_of) > 1) {
      throw InputError("pytorch_models names " + printable(label_of(model)) + " twice");
    }
  }
  const Trtexec trtexec = find_trtexec(job);
  job.start_together();
  for (const std::string& model : models) job.attempt(printable(model), [&] { measure(job, trtexec, model); });
}

}  // namespace

sdk::Benchmark tensorrt_inference() {
  using namespace sdk::parameter;
  return {
      .spec = {.name = "tensorrt-inference",
               .summary = "Inference time of models that TensorRT has compiled, through trtexec",
               .needs_gpu = true,
               .launch = Launch::each_gpu,
               .parameters = {texts("pytorch_models", {"resnet50"}, {},
                                    "Each is a model's name, or a .onnx file with fixed shapes."),
                              text("precision", "int8", {"int8", "fp16", "fp32"},
                                   "What TensorRT may cast to; fp32 leaves the model as it is."),
                              at_most(1e6, integer("batch_size", 32, 1, "Samples in a batch of a named model.")),
                              at_most(1e6, integer("seq_length", 512, 1, "Of a named model that reads sequences.")),
                              at_most(1e9,
                                      integer("iterations", 2048, 1,
                                              "The fewest batches to time; trtexec goes on for 3 s or `duration`."))},
               .metrics = {{"<model>_gpu_time_<mean|99>", "ms", Better::lower, "Of a batch's kernels"},
                           {"<model>_host_time_<mean|99>", "ms", Better::lower, "The same with its copies"},
                           {"<model>_end_to_end_time_<mean|99>", "ms", Better::lower,
                            "The same with its wait for the batch before; only from older releases"}},
               .needs = {{NeedKind::program, {"trtexec"}}, tools::export_need()}},
      .run = run};
}

}  // namespace gpuvet::benchmarks
