#include "machine/reference_model.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/json_integer.hpp"
#include "base/text.hpp"

namespace gpuvet::machine {

const Json& reference_model(const Json& reference, const std::string& gpu_name, int compute_capability) {
  const auto fits = [&](const Json& model) {
    if (const auto name = optional_field<std::string>(model, "name")) return matches_whole(gpu_name, *name);
    const auto capabilities = optional_field<Json>(model, "compute_capability");
    return !capabilities ||
           std::ranges::count(integers_named<int>("compute_capability", *capabilities), compute_capability) > 0;
  };
  const Json& models = reference.at("models");
  const auto model = std::find_if(models.begin(), models.end(), fits);
  if (model == models.end()) throw InputError("bad reference data: no model fits " + gpu_name);
  return *model;
}

}  // namespace gpuvet::machine
