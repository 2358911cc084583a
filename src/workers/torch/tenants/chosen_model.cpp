#include "workers/torch/tenants/chosen_model.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/error.hpp"
#include "base/text.hpp"
#include "protocol/model_option.hpp"
#include "protocol/parameters.hpp"
#include "workers/sdk/parameters.hpp"
#include "workers/torch/models/registry.hpp"

namespace gpuvet::ml {
namespace {

Config config_of(const Model& model, const std::vector<std::string>& options) {
  const BenchmarkSpec shape{.name = model.name, .parameters = model.parameters};
  Json given = Json::object();
  for (const std::string& text : options) {
    const ModelOption option = ModelOption::parse(text);
    if (option.key == "seq_len") throw InputError("seq_len is a parameter of its own, and not one of model_options");
    given[option.key] = option.value_in(shape);
  }
  return {with_defaults(shape, given)};
}

}  // namespace

std::vector<ParameterSpec> model_choice_parameters() {
  namespace parameter = sdk::parameter;
  std::vector<std::string> models;
  for (const Model& model : all_models()) models.push_back(model.name);
  std::vector<std::string> types;
  for (const Precision& precision : precisions()) {
    // FP8 layers keep a history of scales, which several callers would write at once.
    if (precision.fp8 == Fp8::off) types.push_back(precision.name);
  }
  return {parameter::text("model", "resnet50", models, "The network, with random weights."),
          parameter::texts("model_options", {}, {}, "Its own parameters, as in num_classes=365."),
          parameter::text("precision", "float32", types, "float32 may use TF32."),
          parameter::text("engine", "graph", {"eager", "graph"}, "`graph` replays a CUDA graph of each step.")};
}

Setup chosen_setup(sdk::Job& job) {
  const auto& models = all_models();
  const auto model = std::ranges::find(models, job.text("model"), &Model::name);
  if (model == models.end()) throw InputError(fmt::format("unknown model '{}'", printable(job.text("model"))));
  Setup setup{.model = &*model,
              .config = config_of(*model, job.texts("model_options")),
              .precision = precision_named(job.text("precision")),
              .engine = job.text("engine") == "graph" ? Engine::graph : Engine::eager,
              .seed = job.seed()};
  const std::string obstacle = model->why_not_captured ? model->why_not_captured(setup.config) : "";
  if (setup.engine == Engine::graph && !obstacle.empty()) {
    job.note(fmt::format("{} cannot be captured in a graph, as {}; it runs eagerly", model->name, obstacle));
    setup.engine = Engine::eager;
  }
  return setup;
}

}  // namespace gpuvet::ml
