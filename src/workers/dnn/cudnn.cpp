#include "workers/dnn/cudnn.hpp"

#include <fmt/format.h>

#include "machine/driver_library.hpp"
#include "protocol/return_code.hpp"

namespace gpuvet::cudnn {
namespace {

template <class Pointer>
Pointer find(const std::string& name) {
  const machine::DriverLibrary library("libcudnn.so.9");
  if (void* address = library.find({name.c_str()})) return reinterpret_cast<Pointer>(address);
  throw sdk::JobError(
      return_code::binary_missing,
      fmt::format("cuDNN 9 cannot be loaded: {}", library.is_loaded() ? "it lacks " + name : library.problem()));
}

Function function_named(const std::string& name) {
  return {find<decltype(Function::find)>("cudnnFind" + name + "Algorithm"),
          find<decltype(Function::workspace_size)>("cudnnGet" + name + "WorkspaceSize"),
          find<decltype(Function::run)>("cudnn" + name)};
}

}  // namespace

bool means_no_kernel(Status status) {
  constexpr Status not_supported = 3000;
  constexpr Status old_driver = 3005;
  constexpr Status old_runtime = 3006;
  constexpr Status missing_prerequisite = 3008;
  constexpr Status missing_sublibrary = 3009;
  return status / 1000 == not_supported / 1000 && status != old_driver && status != old_runtime &&
         status != missing_prerequisite && status != missing_sublibrary;
}

Library::Library()
    : version(find<decltype(version)>("cudnnGetVersion")),
      error_string(find<decltype(error_string)>("cudnnGetErrorString")),
      set_stream(find<decltype(set_stream)>("cudnnSetStream")),
      set_tensor(find<decltype(set_tensor)>("cudnnSetTensorNdDescriptor")),
      set_filter(find<decltype(set_filter)>("cudnnSetFilterNdDescriptor")),
      set_convolution(find<decltype(set_convolution)>("cudnnSetConvolutionNdDescriptor")),
      set_math_type(find<decltype(set_math_type)>("cudnnSetConvolutionMathType")),
      functions{function_named("ConvolutionForward"), function_named("ConvolutionBackwardData"),
                function_named("ConvolutionBackwardFilter")} {}

Owned Library::create(std::string_view kind) const {
  const auto destroy = find<Status (*)(Handle)>(fmt::format("cudnnDestroy{}", kind));
  Handle handle = nullptr;
  check(find<Status (*)(Handle*)>(fmt::format("cudnnCreate{}", kind))(&handle), "start");
  return {handle, destroy};
}

void Library::check(Status status, std::string_view action) const {
  if (status == 0) return;
  const std::string message = fmt::format("cuDNN could not {}: {}", action, error_string(status));
  if (means_no_kernel(status)) throw Unsupported(return_code::unsupported_architecture, message);
  throw sdk::JobError(return_code::exception, message);
}

}  // namespace gpuvet::cudnn
