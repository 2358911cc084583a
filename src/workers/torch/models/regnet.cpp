#include <fmt/format.h>

#include <cmath>

#include "base/error.hpp"
#include "workers/sdk/parameters.hpp"
#include "workers/torch/models/parts/stages.hpp"

namespace gpuvet::ml::families {
namespace {

constexpr int64_t regnet_stem_width = 32;

/// Its 1 x 1 convolutions see one pixel, so they are linear layers.
Layer squeeze_excite(const Scope& scope, int64_t width, int64_t squeezed) {
  return [squeeze = Linear(scope / "fc1", width, squeezed),
          excite = Linear(scope / "fc2", squeezed, width)](const Tensor& x) {
    // As pixels, so that the mean's gradient is channels-last too.
    const Tensor pixels = as_pixels(x);
    return as_image(pixels * excite(squeeze(pixels.mean({1, 2}, true), Activation::relu)).sigmoid());
  };
}

ConvNorm regnet_unit(const Scope& scope, const Filter& filter, Activation activation = Activation::relu) {
  return {scope / 0, scope / 1, filter, activation};
}

Layer regnet_block(const Scope& scope, int64_t in, int64_t out, int64_t stride, int64_t groups) {
  std::optional<ConvNorm> shortcut;
  if (stride != 1) shortcut = regnet_unit(scope / "proj", {.in = in, .out = out, .stride = stride}, Activation::none);
  const auto squeezed = std::max<int64_t>(1, std::lrint(static_cast<double>(in) / 4));
  const Layer path =
      sequence({regnet_unit(scope / "f.a", {.in = in, .out = out}),
                regnet_unit(scope / "f.b",
                            {.in = out, .out = out, .kernel = 3, .stride = stride, .padding = 1, .groups = groups}),
                squeeze_excite(scope / "f.se", out, squeezed)});
  return [shortcut, path, last = regnet_unit(scope / "f.c", {.in = out, .out = out})](const Tensor& x) {
    const Tensor residual = shortcut ? (*shortcut)(x) : x;
    return last(path(x), residual);
  };
}

Network build_regnet(const Scope& root, const Config& config) {
  const std::vector<int64_t> depths = for_each_stage(config, "depths");
  const std::vector<int64_t> widths = for_each_stage(config, "hidden_sizes");
  const int64_t group_width = config.integer("group_width");
  const Scope scope = root.starting_as(init::kaiming());
  int64_t channels = regnet_stem_width;
  std::vector<Layer> layers{
      regnet_unit(scope / "stem", {.in = 3, .out = channels, .kernel = 3, .stride = 2, .padding = 1})};
  for (unsigned stage = 0; stage < stage_count; ++stage) {
    const int64_t width = widths[stage];
    if (width % group_width != 0) {
      throw InputError(fmt::format("hidden_sizes ({}) must be multiples of group_width ({})", width, group_width));
    }
    for (int64_t block = 0; block < depths[stage]; ++block) {
      layers.push_back(regnet_block(scope / fmt::format("trunk_output.block{0}.block{0}-{1}", stage + 1, block),
                                    channels, width, block == 0 ? 2 : 1, width / group_width));
      channels = width;
    }
  }
  return classifier_of(
      {sequence(layers), global_mean,
       Linear(root.starting_as(init::normal(0.01)).as_head() / "fc", channels, config.integer("num_classes"))});
}

}  // namespace

std::vector<Model> regnet() {
  std::vector<ParameterSpec> parameters = staged_parameters({2, 7, 17, 1}, {528, 1056, 2904, 7392}, 1);
  parameters.push_back(
      sdk::parameter::integer("group_width", 264, 1, "The channels in a group of each 3 x 3 convolution."));
  return {{.name = "regnet_y_128gf",
           .summary = "RegNetY, as in torchvision",
           .parameters = parameters,
           .sample = image_sample,
           .build = build_regnet}};
}

}  // namespace gpuvet::ml::families
