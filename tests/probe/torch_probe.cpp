// Runs the worker's networks and training step on given tensors, for tests/models/oracle.py. Each line of standard
// input is a request, and is answered by a line.

#include <c10/cuda/CUDAStream.h>

#include <fstream>
#include <iostream>

#include "objective_probe.hpp"
#include "protocol/parameters.hpp"
#include "workers/torch/core/checkpoint.hpp"
#include "workers/torch/engine/flop_count.hpp"
#include "workers/torch/engine/site.hpp"
#include "workers/torch/engine/trainer.hpp"
#include "workers/torch/models/registry.hpp"
#include "workers/torch/objectives/registry.hpp"

namespace gpuvet::ml {
namespace {

using Tensors = std::map<std::string, Tensor>;

void write_floats(const Tensors& tensors, const std::string& path) {
  Json header = Json::object();
  std::string data;
  for (const auto& [name, tensor] : tensors) {
    const Tensor floats = tensor.detach().to(at::kCPU, at::kFloat).contiguous();
    header[name] = {{"dtype", "F32"},
                    {"shape", floats.sizes().vec()},
                    {"data_offsets", {data.size(), data.size() + floats.nbytes()}}};
    data.append(static_cast<const char*>(floats.data_ptr()), floats.nbytes());
  }
  std::string text = header.dump();
  text.resize((text.size() + 7) / 8 * 8, ' ');
  const std::uint64_t length = text.size();
  std::ofstream(path, std::ios::binary).write(reinterpret_cast<const char*>(&length), sizeof(length)) << text << data;
}

at::Device open_device(const Json& request) {
  const at::Device device(request.at("device").get<std::string>());
  if (device.is_cuda()) {
    at::globalContext().lazyInitDevice(at::kCUDA);
    c10::cuda::setCurrentCUDAStream(c10::cuda::getStreamFromPool());
  }
  at::globalContext().setAllowTF32CuDNN(false);
  at::globalContext().setDeterministicAlgorithms(field_or(request, "deterministic", false), false);
  return device;
}

Setup setup_of(const Json& request) {
  const auto& models = all_models();
  const auto model = std::ranges::find(models, request.at("model").get<std::string>(), &Model::name);
  TORCH_CHECK(model != models.end(), "no such model");
  Setup setup{.model = &*model,
              .config = {with_defaults({.parameters = model->parameters}, request.at("config"))},
              .device = open_device(request),
              .precision = precision_named(field_or<std::string>(request, "precision", "float32")),
              .engine = field_or<std::string>(request, "engine") == "graph" ? Engine::graph : Engine::eager,
              .weights = field_or<std::string>(request, "weights"),
              .dropout = field_or(request, "dropout", false)};
  if (!setup.weights.empty()) {
    setup.config = with_checkpoint_shape(setup.config, model->parameters, model->config_names, setup.weights);
  }
  return setup;
}

/// Of `values`, `mask` and `labels`, each with the steps first. A rank takes its share of the batch.
Batch batch_of(const Tensors& given, int64_t step, int rank = 0, int ranks = 1) {
  const auto part = [&](const char* name) {
    return given.contains(name) ? given.at(name)[step].chunk(ranks).at(static_cast<std::size_t>(rank)) : Tensor();
  };
  return {.input = {.values = part("values"), .mask = part("mask")}, .labels = part("labels")};
}

Tensors one_pass(Instance& instance, const Tensors& given, bool training, Json& answer) {
  const Batch batch = batch_of(given, 0);
  Input held;
  instance.stage(batch.input, held);
  const at::AutoGradMode gradients(batch.labels.defined());
  Output output;
  answer["flops"] = count_flops([&] { output = instance.forward(held, training); });
  Tensors found{{"logits", output.logits}};
  if (!batch.labels.defined()) return found;
  found["loss"] = loss_of(output, batch.labels.to(instance.setup().device));
  found["loss"].backward();
  for (const NamedTensor& gradient : instance.weights().named_gradients())
    found["gradient/" + gradient.name] = gradient.tensor;
  return found;
}

Tensors train(Instance& instance, const Tensors& given, const Json& request, Json& answer) {
  const at::Device device = instance.setup().device;
  const auto ranks =
      join_ranks(field_or(request, "joins", false) ? read_membership(device.is_cpu()) : Membership{}, device);
  answer["rank"] = ranks->rank();
  const auto recipe = optional_field<std::string>(request, "optimizer");
  Trainer trainer(instance,
                  {.recipe = recipe ? recipe_named(*recipe) : instance.setup().model->recipe,
                   .learning_rate = field_or(request, "learning_rate", default_learning_rate)},
                  ranks.get());
  std::vector<Tensor> losses;
  for (int64_t step = 0; step < given.at("values").size(0); ++step) {
    trainer.load(batch_of(given, step, ranks->rank(), ranks->size()));
    trainer.step();
    losses.push_back(trainer.loss().cpu());
  }
  return {{"losses", at::stack(losses)}};
}

Json serve(const Json& request) {
  const auto& objectives = all_objectives();
  const auto objective = std::ranges::find(objectives, request.at("model").get<std::string>(), &Objective::name);
  if (objective != objectives.end()) {
    Tensors assessed;
    Json answer = probe_objective(*objective, request, open_device(request), assessed);
    if (!assessed.empty()) write_floats(assessed, request.at("output").get<std::string>() + "0");
    return answer;
  }
  Instance instance(setup_of(request));
  Json answer{{"parameters", instance.weights().parameter_count()}, {"notes", instance.notes()}, {"rank", 0}};
  const auto action = request.at("action").get<std::string>();
  if (action == "count") return answer;
  const Tensors given = read_safetensors(request.at("input").get<std::string>());
  Tensors found = action == "train" ? train(instance, given, request, answer)
                                    : one_pass(instance, given, request.at("training").get<bool>(), answer);
  for (const NamedTensor& value : instance.weights().named_values()) {
    if (action == "train" || value.traits.is_buffer) found["value/" + value.name] = value.tensor;
  }
  write_floats(found, request.at("output").get<std::string>() + answer["rank"].dump());
  return answer;
}

}  // namespace
}  // namespace gpuvet::ml

/// A request may also be the one argument, since a launcher gives its input to one rank alone.
int main(int argc, char** argv) {
  using namespace gpuvet;
  if (argc == 2) {
    std::cout << dump_json(ml::serve(Json::parse(argv[1]))) << '\n';
    return 0;
  }
  for (std::string line; std::getline(std::cin, line);) {
    try {
      std::cout << dump_json(ml::serve(Json::parse(line))) << '\n' << std::flush;
    } catch (const std::exception& error) {
      std::cout << dump_json({{"error", ml::short_message(error)}}) << '\n' << std::flush;
    }
  }
}
