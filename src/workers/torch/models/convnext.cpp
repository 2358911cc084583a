#include <fmt/format.h>

#include "base/text.hpp"
#include "workers/torch/layers/layer_scale.hpp"
#include "workers/torch/models/parts/stages.hpp"
#include "workers/torch/models/parts/stated.hpp"

namespace gpuvet::ml::families {
namespace {

constexpr double convnext_epsilon = 1e-6;
constexpr double first_layer_scale = 1e-6;

class Block {
 public:
  Block(const Scope& scope, int64_t width, double skipped)
      : filter_(scope / "block.0",
                {.in = width, .out = width, .kernel = 7, .padding = 3, .groups = width, .bias = true}),
        norm_(scope / "block.2", width, convnext_epsilon),
        up_(scope / "block.3", width, 4 * width),
        down_(scope / "block.5", 4 * width, width),
        scale_(scope, "layer_scale", width, first_layer_scale),
        skipping_(scope, skipped) {}

  Tensor operator()(const Tensor& x) const {
    const Branch branch = down_.branch(up_(norm_(as_pixels(filter_(x))), Activation::gelu));
    return as_image(scale_(as_pixels(x), branch, kept_samples(skipping_, x)));
  }

 private:
  Conv2d filter_;
  Norm norm_;
  Linear up_;
  Linear down_;
  LayerScale scale_;
  Dropout skipping_;
};

Network build_convnext(const Scope& root, const Config& config) {
  const Stated stated(config, "convnext");
  stated.require("hidden_act", "gelu");
  const std::vector<int64_t> depths = for_each_stage(config, "depths");
  const std::vector<int64_t> widths = for_each_stage(config, "hidden_sizes");
  const double skipped_step = drop_path_step(config);
  const Scope scope = root.starting_as(init::normal(0.02));
  std::vector<Layer> layers{
      Conv2d(scope / "features.0.0", {.in = 3, .out = widths[0], .kernel = 4, .stride = 4, .bias = true}),
      channel_norm(scope / "features.0.1", widths[0], convnext_epsilon)};
  int blocks_before = 0;
  for (unsigned stage = 0; stage < stage_count; ++stage) {
    if (stage > 0) {
      const Scope entry = scope / "features" / (2 * stage);
      const int64_t in = widths[stage - 1];
      layers.push_back(channel_norm(entry / 0, in, convnext_epsilon));
      layers.emplace_back(Conv2d(entry / 1, {.in = in, .out = widths[stage], .kernel = 2, .stride = 2, .bias = true}));
    }
    for (int64_t block = 0; block < depths[stage]; ++block) {
      layers.emplace_back(
          Block(scope / "features" / (2 * stage + 1) / block, widths[stage], skipped_step * blocks_before++));
    }
  }
  return classifier_of(
      {sequence(layers), global_mean,
       Norm(scope / "classifier.0", widths.back(), stated.positive("layer_norm_eps", convnext_epsilon)),
       Linear(scope.as_head() / "classifier.2", widths.back(), config.integer("num_classes"))});
}

/// From torchvision's name to that of transformers' ConvNextForImageClassification.
std::string name_in_transformers(const std::string& name) {
  static const std::map<std::string, std::string> outside_stages{
      {"features.0.0", "convnext.embeddings.patch_embeddings"},
      {"features.0.1", "convnext.embeddings.layernorm"},
      {"classifier.0", "convnext.layernorm"},
      {"classifier.2", "classifier"}};
  static const std::map<std::string, std::string> in_block{
      {"0", "dwconv"}, {"2", "layernorm"}, {"3", "pwconv1"}, {"5", "pwconv2"}};
  const std::vector<std::string> parts = split(name, '.');
  const auto outside = outside_stages.find(name.substr(0, name.rfind('.')));
  if (outside != outside_stages.end()) return outside->second + "." + parts.back();
  const int position = parts[1].back() - '0';
  const std::string stage = fmt::format("convnext.encoder.stages.{}", position / 2);
  if (position % 2 == 0) return fmt::format("{}.downsampling_layer.{}.{}", stage, parts[2], parts[3]);
  if (parts[3] == "layer_scale") return fmt::format("{}.layers.{}.layer_scale_parameter", stage, parts[2]);
  return fmt::format("{}.layers.{}.{}.{}", stage, parts[2], in_block.at(parts[4]), parts[5]);
}

Model convnext_of(const char* name, int64_t width) {
  std::vector<ParameterSpec> parameters =
      staged_parameters({3, 3, 27, 3}, {width, 2 * width, 4 * width, 8 * width}, 32);
  parameters.push_back(drop_path_rate(0.5));
  return {.name = name,
          .summary = "ConvNeXt, as in torchvision",
          .parameters = parameters,
          .sample = image_sample,
          .recipe = Recipe::adam,
          .build = build_convnext,
          .checkpoint_name = name_in_transformers};
}

}  // namespace

std::vector<Model> convnext() { return {convnext_of("convnext_base", 128), convnext_of("convnext_large", 192)}; }

}  // namespace gpuvet::ml::families
