#pragma once

#include "base/json.hpp"
#include "workers/torch/core/aten.hpp"

namespace gpuvet::ml {

inline Json list_of(const Tensor& tensor) {
  const Tensor values = tensor.to(at::kCPU, at::kDouble).contiguous();
  return std::vector(values.data_ptr<double>(), values.data_ptr<double>() + values.numel());
}

}  // namespace gpuvet::ml
