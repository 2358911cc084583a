#pragma once

#include <cuda_runtime_api.h>

#include <array>
#include <memory>
#include <string_view>

#include "workers/sdk/job.hpp"

/// The part of cuDNN 9's interface that we use, so that building needs no cuDNN. Its enums are ints.
namespace gpuvet::cudnn {

using Status = int;
/// The library's handle, or a descriptor.
using Handle = void*;
using Owned = std::unique_ptr<void, Status (*)(Handle)>;

inline constexpr int float_type = 0;
inline constexpr int half_type = 2;
inline constexpr int nchw_format = 0;
inline constexpr int convolution_mode = 0;
inline constexpr int cross_correlation_mode = 1;
inline constexpr int default_math = 0;
inline constexpr int tensor_op_math = 1;

/// An algorithm that was tried. The three functions' records are alike.
struct Trial {
  int algorithm;
  Status status;
  float milliseconds;
  std::size_t memory;
  int determinism;
  int math_type;
  std::array<int, 3> reserved;
};

/// The three functions differ only in which tensors are their two inputs and their output.
struct Function {
  Status (*find)(Handle, Handle first, Handle second, Handle convolution, Handle output, int most, int* found, Trial*);
  Status (*workspace_size)(Handle, Handle first, Handle second, Handle convolution, Handle output, int algorithm,
                           std::size_t*);
  Status (*run)(Handle, const void* alpha, Handle first, const void*, Handle second, const void*, Handle convolution,
                int algorithm, void* workspace, std::size_t, const void* beta, Handle output, void*);
};

/// A sound cuDNN has no kernel for the call.
class Unsupported : public sdk::JobError {
 public:
  using JobError::JobError;
};

/// Whether a status says that, and not that a driver or a library is amiss.
bool means_no_kernel(Status status);

struct Library {
  /// Throws sdk::JobError.
  Library();

  /// `kind` is "" for the library's handle, or such as "TensorDescriptor".
  Owned create(std::string_view kind) const;
  /// Throws Unsupported or sdk::JobError unless `status` is success. `action` completes "cuDNN could not ...".
  void check(Status status, std::string_view action) const;

  std::size_t (*version)();
  const char* (*error_string)(Status);
  Status (*set_stream)(Handle, cudaStream_t);
  Status (*set_tensor)(Handle, int type, int axes, const int* sizes, const int* strides);
  Status (*set_filter)(Handle, int type, int format, int axes, const int* sizes);
  Status (*set_convolution)(Handle, int axes, const int* padding, const int* steps, const int* dilation, int mode,
                            int sum_type);
  Status (*set_math_type)(Handle, int);
  /// Forward from x and w, backward to the data from w and y, and backward to the filter from x and y.
  std::array<Function, 3> functions;
};

}  // namespace gpuvet::cudnn
