#include "workers/torch/kernels/fused.hpp"
#include "workers/torch/models/parts/stages.hpp"

// The blocks work on pixels, where timm's 1 x 1 convolutions are linear layers.
namespace gpuvet::ml::families {
namespace {

constexpr double focalnet_epsilon = 1e-5;
constexpr int64_t focal_levels = 3;
/// One for each level, and one for the whole image.
constexpr int64_t focal_gates = focal_levels + 1;

class FocalModulation {
 public:
  FocalModulation(const Scope& scope, int64_t width)
      : project_(scope / "f", width, (2 * width) + focal_gates),
        modulate_(scope / "h", width, width),
        mix_(scope / "proj", width, width) {
    for (int64_t level = 0; level < focal_levels; ++level) {
      levels_.emplace_back(
          scope / "focal_layers" / level / 0,
          Filter{.in = width, .out = width, .kernel = 3 + (2 * level), .padding = 1 + level, .groups = width});
    }
  }

  Tensor operator()(const Tensor& x) const {
    // The tensor cores' fast kernels need rows of a multiple of 16 bytes.
    constexpr int64_t spare = kernels::pack - focal_gates;
    const Tensor projected = at::linear(x, at::constant_pad_nd(project_.weight(), {0, 0, 0, spare}),
                                        at::constant_pad_nd(project_.bias(), {0, spare}));
    const std::vector<Tensor> parts = projected.split_with_sizes({x.size(3), x.size(3), kernels::pack}, 3);
    const std::vector<Tensor> gates = parts[2].split(1, 3);
    Tensor context = parts[1].contiguous();
    Tensor gathered;
    for (std::size_t level = 0; level < levels_.size(); ++level) {
      context = as_pixels(levels_[level](as_image(context), Activation::gelu));
      gathered = level == 0 ? context * gates[level] : at::addcmul(gathered, context, gates[level]);
    }
    gathered = at::addcmul(gathered, at::gelu(context.mean({1, 2}, true)), gates[focal_levels]);
    return mix_(parts[0] * modulate_(gathered));
  }

 private:
  Linear project_;
  std::vector<Conv2d> levels_;
  Linear modulate_;
  Linear mix_;
};

class FocalBlock {
 public:
  FocalBlock(const Scope& scope, int64_t width, double skipped)
      : modulation_norm_(scope / "norm1", width, focalnet_epsilon),
        modulation_(scope / "modulation", width),
        mlp_norm_(scope / "norm2", width, focalnet_epsilon),
        up_(scope / "mlp.fc1", width, 4 * width),
        down_(scope / "mlp.fc2", 4 * width, width),
        skipping_(scope, skipped) {}

  /// Adds the branch that the block before left, and leaves one of its own.
  Branch operator()(Tensor& x, const Branch& left) const {
    const Branch modulated = or_skipped(modulation_(modulation_norm_.after_adding(x, left)));
    return or_skipped(down_(up_(mlp_norm_.after_adding(x, modulated), Activation::gelu)));
  }

 private:
  Branch or_skipped(const Tensor& values) const {
    const Tensor kept = kept_samples(skipping_, values);
    return {.values = kept.defined() ? values * kept : values};
  }

  Norm modulation_norm_;
  FocalModulation modulation_;
  Norm mlp_norm_;
  Linear up_;
  Linear down_;
  Dropout skipping_;
};

/// A convolution of patches, its norm, and the blocks.
Layer focal_stage(const Scope& scope, const Scope& entry, const Filter& patches, int64_t depth,
                  const std::function<double()>& next_skipped) {
  const Conv2d project(entry / "proj", patches);
  const Norm norm(entry / "norm", patches.out, focalnet_epsilon);
  std::vector<FocalBlock> blocks;
  blocks.reserve(depth);
  for (int64_t block = 0; block < depth; ++block) {
    blocks.emplace_back(scope / "blocks" / block, patches.out, next_skipped());
  }
  return [=, type = scope.placement().type](const Tensor& image) {
    // Under autocast timm sums the branches in float32.
    Tensor x = norm(as_pixels(project(image))).to(type);
    Branch left;
    for (const FocalBlock& block : blocks) left = block(x, left);
    return as_image(x + left.done());
  };
}

Network build_focalnet(const Scope& root, const Config& config) {
  const std::vector<int64_t> depths = for_each_stage(config, "depths");
  const std::vector<int64_t> widths = for_each_stage(config, "hidden_sizes");
  const Scope scope = root.starting_as(init::normal(0.02));
  int blocks_before = 0;
  const auto next_skipped = [&blocks_before, step = drop_path_step(config)] { return step * blocks_before++; };
  std::vector<Layer> layers;
  for (unsigned stage = 0; stage < stage_count; ++stage) {
    const Scope place = scope / "layers" / stage;
    const int64_t patch = stage == 0 ? 4 : 2;
    layers.push_back(focal_stage(place, stage == 0 ? scope / "stem" : place / "downsample",
                                 {.in = stage == 0 ? 3 : widths[stage - 1],
                                  .out = widths[stage],
                                  .kernel = patch,
                                  .stride = patch,
                                  .bias = true},
                                 depths[stage], next_skipped));
  }
  return classifier_of({sequence(layers), channel_norm(scope / "norm", widths.back(), focalnet_epsilon), global_mean,
                        Linear(scope.as_head() / "head.fc", widths.back(), config.integer("num_classes"))});
}

}  // namespace

std::vector<Model> focalnet() {
  std::vector<ParameterSpec> parameters = staged_parameters({2, 2, 18, 2}, {128, 256, 512, 1024}, 32);
  parameters.push_back(drop_path_rate(0.1));
  return {{.name = "focalnet_base_lrf",
           .summary = "FocalNet with three focal levels, as in timm",
           .parameters = parameters,
           .sample = image_sample,
           .build = build_focalnet}};
}

}  // namespace gpuvet::ml::families
