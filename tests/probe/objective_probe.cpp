#include "objective_probe.hpp"

#include <fmt/format.h>

#include "protocol/parameters.hpp"
#include "workers/torch/collectives/collectives.hpp"
#include "workers/torch/core/autocast.hpp"
#include "workers/torch/core/checkpoint.hpp"
#include "workers/torch/engine/replay.hpp"
#include "workers/torch/engine/setup.hpp"

namespace gpuvet::ml {
namespace {

/// The tensors "0", "1", ... of a file, placed as the objective's own would be.
std::vector<Tensor> read_batch(const std::string& path, const Placement& placement) {
  const std::map<std::string, Tensor> given = read_safetensors(path);
  std::vector<Tensor> batch;
  while (batch.size() < given.size()) {
    const Tensor part = given.at(std::to_string(batch.size())).clone().to(placement.device);
    batch.push_back(placement.channels_last && part.dim() == 4 ? part.contiguous(at::MemoryFormat::ChannelsLast)
                                                               : part);
  }
  return batch;
}

/// No phase changes the weights, so each starts from the given ones.
void assess_phase(const Phase& phase, const std::string& prefix, const Weights& weights, const Precision& precision,
                  const std::vector<Tensor>& batch, std::map<std::string, Tensor>& found) {
  for (const Tensor& parameter : weights.parameters()) parameter.mutable_grad().reset();
  const Assessment assessment = [&] {
    if (!precision.autocast) return phase.assess(batch);
    const Autocast autocast(weights.placement().device.type(), *precision.autocast);
    return phase.assess(batch);
  }();
  assessment.loss.backward();
  found[prefix + "loss"] = assessment.loss.detach();
  for (std::size_t i = 0; i < assessment.outputs.size(); ++i) {
    if (assessment.outputs[i].defined()) found[fmt::format("{}output/{}", prefix, i)] = assessment.outputs[i].detach();
  }
  for (const NamedTensor& gradient : weights.named_gradients()) {
    if (gradient.name.starts_with(phase.trains)) found[prefix + "gradient/" + gradient.name] = gradient.tensor;
  }
}

}  // namespace

Json probe_objective(const Objective& objective, const Json& request, at::Device device,
                     std::map<std::string, Tensor>& found) {
  const Config config{with_defaults({.parameters = objective.parameters}, request.at("config"))};
  const Precision precision = precision_named(field_or<std::string>(request, "precision", "float32"));
  const bool fused = field_or<std::string>(request, "engine") == "graph";
  Weights weights({.device = device, .type = precision.weights, .channels_last = fused});
  weights.mode() = {.dropout = field_or(request, "dropout", false), .fused = fused};
  if (!device.is_meta()) {
    at::Generator generator = at::globalContext().defaultGenerator(device);
    generator.set_current_seed(field_or<std::uint64_t>(request, "seed", 0));
  }
  const auto ranks = join_ranks({}, device);
  const std::vector<Phase> phases = objective.build(Scope(weights), config, *ranks);
  Json answer{{"parameters", weights.parameter_count()}, {"notes", Json::array()}, {"phases", Json::array()}};
  for (const Phase& phase : phases) answer["phases"].push_back({{"trains", phase.trains}, {"period", phase.period}});
  if (request.at("action") == "count") return answer;

  const auto folder = request.at("weights").get<std::string>();
  if (!folder.empty()) answer["notes"] = load_checkpoint(folder, weights);
  const auto size = optional_field<int64_t>(request, "batch_size");
  const std::vector<Tensor> batch = size ? objective.batch(config, *size, weights.placement())
                                         : read_batch(request.at("input").get<std::string>(), weights.placement());
  const bool captures = fused && device.is_cuda();
  Replay replay(captures, [&] {
    for (std::size_t i = 0; i < phases.size(); ++i) {
      assess_phase(phases[i], fmt::format("{}/", i), weights, precision, batch, found);
    }
  });
  for (int call = 0; call < (captures ? Replay::settling_calls + 1 : 1); ++call) replay();
  for (std::size_t i = 0; i < batch.size(); ++i) found[fmt::format("batch/{}", i)] = batch[i];
  for (const NamedTensor& value : weights.named_values()) found["value/" + value.name] = value.tensor;
  // The graph's memory goes with it.
  for (auto& [name, tensor] : found) tensor = tensor.cpu();
  return answer;
}

}  // namespace gpuvet::ml
