#pragma once

#include "workers/torch/kernels/fused.hpp"

namespace gpuvet::ml::kernels {

/// Each row of `y`, which is `matrix`, is the sum of `picks` rows of `x`. `index` is [picks, rows of y].
void pick_rows(const Queue& queue, const Matrix& matrix, int picks, const std::int64_t* index, Array x, Array y);

}  // namespace gpuvet::ml::kernels
