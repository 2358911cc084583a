#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "workers/calls/convolution.hpp"
#include "workers/calls/measuring.hpp"
#include "workers/dnn/cudnn.hpp"
#include "workers/gpu/device.hpp"

namespace gpuvet::benchmarks {
namespace {

using calls::Convolution;

/// cuDNN on the current GPU.
struct Dnn {
  cudnn::Library library;
  gpu::Stream stream;
  cudnn::Owned handle = library.create("");
};

int type_of(calls::Storage storage) { return storage == calls::Storage::f16 ? cudnn::half_type : cudnn::float_type; }

struct Tensor {
  cudnn::Owned descriptor;
  calls::DeviceValues on_gpu;
  /// Empty for the output.
  std::vector<float> on_host = {};
};

Tensor make_tensor(const Dnn& dnn, const Convolution& conv, const calls::Layout& layout) {
  const bool is_filter = &layout == &conv.w;
  const int type = type_of(conv.storage);
  const auto axes = static_cast<int>(layout.sizes.size());
  cudnn::Owned descriptor = dnn.library.create(is_filter ? "FilterDescriptor" : "TensorDescriptor");
  dnn.library.check(
      is_filter ? dnn.library.set_filter(descriptor.get(), type, cudnn::nchw_format, axes, layout.sizes.data())
                : dnn.library.set_tensor(descriptor.get(), type, axes, layout.sizes.data(), layout.strides.data()),
      "describe a tensor");
  return {std::move(descriptor), {conv.storage, layout.extent(), dnn.stream}};
}

cudnn::Owned describe(const cudnn::Library& library, const Convolution& conv) {
  cudnn::Owned descriptor = library.create("ConvolutionDescriptor");
  const int mode = conv.flips_filter ? cudnn::convolution_mode : cudnn::cross_correlation_mode;
  library.check(library.set_convolution(descriptor.get(), static_cast<int>(conv.padding.size()), conv.padding.data(),
                                        conv.steps.data(), conv.dilation.data(), mode, type_of(conv.sums)),
                "describe the convolution");
  library.check(
      library.set_math_type(descriptor.get(), conv.uses_tensor_cores ? cudnn::tensor_op_math : cudnn::default_math),
      "take the kind of arithmetic");
  return descriptor;
}

void measure(sdk::Job& job, const Dnn& dnn, const Convolution& conv) {
  Tensor x = make_tensor(dnn, conv, conv.x);
  Tensor w = make_tensor(dnn, conv, conv.w);
  Tensor y = make_tensor(dnn, conv, conv.y);
  const auto index = static_cast<std::size_t>(conv.function);
  Tensor& first = *std::array{&x, &w, &x}.at(index);
  Tensor& second = *std::array{&w, &y, &y}.at(index);
  const Tensor& output = *std::array{&y, &x, &w}.at(index);
  first.on_host = first.on_gpu.draw(calls::data_seed(job), 0);
  second.on_host = second.on_gpu.draw(calls::data_seed(job), 1);

  const cudnn::Library& library = dnn.library;
  const cudnn::Function& function = library.functions.at(index);
  const cudnn::Owned convolution = describe(library, conv);
  const auto ask = [&](auto question, auto... rest) {
    return question(dnn.handle.get(), first.descriptor.get(), second.descriptor.get(), convolution.get(),
                    output.descriptor.get(), rest...);
  };
  int algorithm = conv.algorithm.value_or(0);
  if (!conv.algorithm || job.flag("enable_auto_algo")) {
    cudnn::Trial fastest{};
    int found = 0;
    library.check(ask(function.find, 1, &found, &fastest), "try its algorithms");
    if (found == 0) throw cudnn::Unsupported(return_code::unsupported_architecture, "cuDNN offers no algorithm");
    library.check(fastest.status, "run any algorithm");
    algorithm = fastest.algorithm;
    job.note(fmt::format("{}: cuDNN chose algorithm {}", conv.stem, algorithm));
  }
  const std::string action = fmt::format("run algorithm {}", algorithm);
  std::size_t bytes = 0;
  library.check(ask(function.workspace_size, algorithm, &bytes), action);
  const gpu::Buffer workspace = gpu::Buffer::on_device(std::max<std::size_t>(bytes, 1));

  const float alpha = 1;
  const float beta = 0;
  calls::measure_call(job, calls::Warmup::steps, conv.stem, dnn.stream, [&] {
    library.check(function.run(dnn.handle.get(), &alpha, first.descriptor.get(), first.on_gpu.data(),
                               second.descriptor.get(), second.on_gpu.data(), convolution.get(), algorithm,
                               workspace.data(), bytes, &beta, output.descriptor.get(), output.on_gpu.data()),
                  action);
  });
  const calls::Reference reference = conv.reference(x.on_host, w.on_host, y.on_host, algorithm);
  calls::report_audit(job, conv.stem, calls::audit(output.on_gpu.read(), reference, job.seed()), reference);
}

void run(sdk::Job& job) {
  const auto convolutions = calls::chosen_calls<Convolution>(job, calls::default_convolutions());
  const bool is_default = job.texts("config_json_str").empty();
  gpu::chosen_device(job);
  const Dnn dnn;
  dnn.library.check(dnn.library.set_stream(dnn.handle.get(), dnn.stream.get()), "take a stream");
  const std::size_t version = dnn.library.version();
  job.note(fmt::format("cuDNN {}.{}.{}", version / 10000, version / 100 % 100, version % 100));

  std::size_t left_out = 0;
  for (const Convolution& conv : convolutions) {
    job.attempt(conv.stem, [&] {
      try {
        measure(job, dnn, conv);
      } catch (const cudnn::Unsupported& error) {
        // Nobody asked for this very call, and newer releases drop old algorithms.
        if (!is_default) throw;
        job.note(fmt::format("{} is left out, having no kernel for this GPU: {}", conv.stem, error.what()));
        ++left_out;
      }
    });
  }
  if (left_out == convolutions.size()) {
    job.problem(return_code::unsupported_architecture, "this cuDNN can run none of the calls on this GPU; update it");
  }
}

}  // namespace

sdk::Benchmark cudnn_function() {
  return {{.name = "cudnn-function",
           .summary = "Time of single cuDNN convolutions, each checked against FP64 arithmetic on the host",
           .needs_gpu = true,
           .launch = Launch::each_gpu,
           .parameters = calls::with_call_parameters(
               calls::Warmup::steps,
               {sdk::parameter::flag("enable_auto_algo",
                                     "Time cuDNN's algorithms, and take the fastest instead of `algo`.")}),
           .metrics = {calls::time_metric()}},
          run};
}

}  // namespace gpuvet::benchmarks
