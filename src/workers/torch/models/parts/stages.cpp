#include "workers/torch/models/parts/stages.hpp"

#include <fmt/format.h>

#include <numeric>

#include "base/error.hpp"
#include "base/text.hpp"
#include "workers/sdk/parameters.hpp"

namespace gpuvet::ml {

std::vector<ParameterSpec> staged_parameters(const std::vector<int64_t>& depths, const std::vector<int64_t>& widths,
                                             int64_t smallest_image) {
  namespace parameter = sdk::parameter;
  std::vector<ParameterSpec> parameters = images_of_at_least(smallest_image);
  parameters.insert(
      parameters.end(),
      {parameter::at_most(4096, parameter::integers("depths", depths, 1, "The blocks of each of the four stages.")),
       parameter::at_most(1 << 24, parameter::integers("hidden_sizes", widths, 1, "The channels of each stage."))});
  return parameters;
}

std::vector<int64_t> for_each_stage(const Config& config, const char* name) {
  auto values = config.values.at(name).get<std::vector<int64_t>>();
  if (values.size() != stage_count) {
    throw InputError(fmt::format("{} has {}, and needs one for each of the {} stages", name,
                                 counted(values.size(), "value"), stage_count));
  }
  return values;
}

ParameterSpec drop_path_rate(double fallback) {
  return sdk::parameter::at_most(1, sdk::parameter::number("drop_path_rate", fallback, 0,
                                                           "The share of samples that skip the last block in training; "
                                                           "it falls to 0 at the first block."));
}

double drop_path_step(const Config& config) {
  const std::vector<int64_t> depths = for_each_stage(config, "depths");
  return config.number("drop_path_rate") / static_cast<double>(std::reduce(depths.begin(), depths.end()) - 1);
}

Tensor kept_samples(const Dropout& skipping, const Tensor& x) {
  return skipping.rate() > 0 ? skipping(x.new_ones({x.size(0), 1, 1, 1})) : Tensor();
}

Layer channel_norm(const Scope& scope, int64_t channels, double epsilon) {
  return [norm = Norm(scope, channels, epsilon)](const Tensor& x) { return as_image(norm(as_pixels(x))); };
}

}  // namespace gpuvet::ml
