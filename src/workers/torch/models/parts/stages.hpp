#pragma once

#include "workers/torch/layers/norm.hpp"
#include "workers/torch/models/parts/cnn.hpp"

/// For the image networks that have four stages of blocks, each stage at half the resolution of the one before.
namespace gpuvet::ml {

inline constexpr unsigned stage_count = 4;

/// Those of the images, `depths` and `hidden_sizes`.
std::vector<ParameterSpec> staged_parameters(const std::vector<int64_t>& depths, const std::vector<int64_t>& widths,
                                             int64_t smallest_image);
/// The values of a list. Throws InputError unless it has one for each stage.
std::vector<int64_t> for_each_stage(const Config& config, const char* name);

ParameterSpec drop_path_rate(double fallback);
/// By how much `drop_path_rate` rises from block to block.
double drop_path_step(const Config& config);
/// Stochastic depth, a dropout of whole samples: [batch, 1, 1, 1] factors for `x`. Undefined if none is dropped now.
Tensor kept_samples(const Dropout& skipping, const Tensor& x);

/// Views between an image and its pixels, [batch, height, width, channels]. Both are dense if it is channels-last.
inline Tensor as_pixels(const Tensor& image) { return image.movedim(1, 3); }
inline Tensor as_image(const Tensor& pixels) { return pixels.movedim(3, 1); }

/// A layer norm over an image's channels.
Layer channel_norm(const Scope& scope, int64_t channels, double epsilon);

}  // namespace gpuvet::ml
