#include "workers/onnx/inference.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/temporary_folder.hpp"
#include "base/text.hpp"
#include "protocol/return_code.hpp"
#include "workers/onnx/placement.hpp"
#include "workers/sdk/percentiles.hpp"

namespace gpuvet::ort {
namespace {

/// FP16 moves our exports' outputs by some thousandths, and a wrong output is off by about 1.
constexpr double allowed_difference = 0.1;
/// Quantizing moves DenseNet-201's by 0.08, and another provider may round each activation the other way.
constexpr double allowed_quantized_difference = 0.3;

using Outputs = std::map<std::string, std::vector<double>>;

Outputs real_outputs(const Runtime& runtime, const Session& session, const std::vector<Owned>& tensors) {
  Outputs outputs;
  for (std::size_t i = 0; i < tensors.size(); ++i) {
    if (auto values = real_values(runtime, tensors[i])) outputs[session.output_names()[i]] = std::move(*values);
  }
  return outputs;
}

/// Gives the last step's outputs.
std::vector<Owned> time_runs(sdk::Job& job, const std::string& metric, const Session& session,
                             const std::vector<Owned>& inputs) {
  std::vector<Owned> outputs;
  std::vector<double> each_ms;
  sdk::Sampling sampling = job.sampling();
  sampling.statistic = sdk::Statistic::mean;
  sampling.warmed_up = [&] { each_ms.clear(); };
  job.measure(metric, sampling, [&](std::int64_t steps) {
    for (std::int64_t step = 0; step < steps; ++step) {
      const auto start = Clock::now();
      outputs.clear();
      outputs = session.run(inputs);
      each_ms.push_back(since(start).count() * 1e3);
    }
    return mean(std::span(each_ms).last(static_cast<std::size_t>(steps)));
  });
  sdk::report_percentiles(job, metric, std::move(each_ms));
  return outputs;
}

void judge_outputs(sdk::Job& job, const Model& model, const Outputs& outputs, const Outputs& expected) {
  bool has_numbers = false;
  for (const auto& [name, values] : expected) {
    has_numbers = has_numbers || std::ranges::any_of(values, [](double value) { return std::isfinite(value); });
    const double difference = relative_difference(outputs.at(name), values);
    fmt::print("{}: the output '{}' differs by {:.2g}\n", model.stem, printable(name), difference);
    if (difference <= (model.is_quantized ? allowed_quantized_difference : allowed_difference)) continue;
    const std::string fault = fmt::format(
        "the output '{}' differs {} from that of the unoptimised model on the CPU", printable(name),
        std::isfinite(difference) ? fmt::format("by {:.0f}%", 100 * difference) : "in size or in what is finite");
    // Another's model may be random, or may magnify rounding, so the hardware is not blamed.
    if (!model.is_ours) throw sdk::JobError(return_code::invalid_result, fault + "; if it should, set skip_check");
    job.mismatch(fmt::format("{}: {}", model.stem, fault), 1);
  }
  if (has_numbers) return;
  if (model.is_ours) throw sdk::JobError(return_code::invalid_result, "the output is not finite");
  job.note(model.stem + " was not checked, since it gives no finite real numbers");
}

}  // namespace

void measure_inference(sdk::Job& job, const Runtime& runtime, const Model& model, SessionOptions options,
                       const OpenSizes& sizes) {
  std::vector<Owned> inputs;
  Outputs outputs;
  {
    job.progress("loading " + model.stem);
    // ONNX Runtime gives its profile only as a file.
    const TemporaryFolder scratch(fs::temp_directory_path(), "ort");
    options.profile = scratch.path() / "profile";
    const Session session(runtime, model.file, options);
    for (const Input& input : session.inputs()) {
      inputs.push_back(random_tensor(runtime, input, sizes, model.is_ours ? 128 : 2, job.seed() + inputs.size()));
    }
    session.run(inputs);
    const Placement placement = placement_in(session.take_profile());
    if (options.gpu && placement.on_gpu == 0) {
      throw sdk::JobError(return_code::invalid_argument,
                          "the CUDA provider ran none of its nodes; set no_gpu to measure it on the CPU");
    }
    job.note(fmt::format("{} {}", model.stem, placement.describe()));
    outputs =
        real_outputs(runtime, session, time_runs(job, placement.prefix() + model.stem + "_time", session, inputs));
  }
  if (job.flag("skip_check")) {
    job.note(model.stem + " was not checked, as asked");
    return;
  }
  job.progress("checking " + model.stem);
  Outputs expected;
  try {
    const Session plain(runtime, model.file, {.threads = options.threads});
    expected = real_outputs(runtime, plain, plain.run(inputs));
  } catch (const sdk::JobError& error) {
    throw sdk::JobError(return_code::invalid_result,
                        fmt::format("it cannot be checked on the CPU, so set skip_check: {}", error.what()));
  }
  judge_outputs(job, model, outputs, expected);
}

}  // namespace gpuvet::ort
