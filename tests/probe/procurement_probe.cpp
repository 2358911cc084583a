// Trains milabench's workloads, for tests/models/test_procurement.py. Its arguments and answers are as ranks_probe's.

#include <c10/cuda/CUDAStream.h>

#include <fstream>

#include "protocol/parameters.hpp"
#include "values.hpp"
#include "workers/torch/engine/memory.hpp"
#include "workers/torch/procurement/workloads.hpp"

namespace gpuvet::ml {
namespace {

Json values_of(const Weights& weights) {
  Json values;
  for (const NamedTensor& named : weights.named_values()) values[named.name] = list_of(named.tensor);
  return values;
}

Json train(const Json& request, at::Device device, Collectives& ranks) {
  const auto workload =
      std::ranges::find(scored_workloads(), request.at("workload").get<std::string>(), &ScoredWorkload::name);
  TORCH_CHECK(workload != scored_workloads().end(), "no such workload");
  Config config{with_defaults({.parameters = workload->objective.parameters}, request.at("shape"))};
  config.values.update({{"batch_size", field_or(request, "batch_size", workload->batch_size)},
                        {"precision", field_or<std::string>(request, "precision", "fp32")},
                        {"learning_rate", field_or(request, "rate", workload->regimen.training.learning_rate)}});
  RunSetup setup = setup_of(*workload, config, device, ranks.size());
  setup.is_sharded = field_or(request, "sharded", setup.is_sharded);
  Json answer;
  for (const int64_t step : field_or<std::vector<int64_t>>(request, "rates_at")) {
    answer["rates"].push_back(setup.schedule(step));
  }
  if (!request.contains("rounds")) return answer;

  memory::reset(device);
  TrainingRun run(std::move(setup), ranks);
  const bool gives_values = field_or(request, "values", true);
  if (gives_values) answer["before"] = values_of(run.weights());
  for (const Tensor& tensor : run.batch()) answer["batch"].push_back(list_of(tensor));
  for (int round = 0; round < request.at("rounds"); ++round) {
    run.take_round();
    answer["losses"].push_back(run.loss());
  }
  if (gives_values) answer["after"] = values_of(run.weights());
  answer.update({{"left_out", run.steps_left_out()},
                 {"peak_bytes", memory::peak_bytes(device)},
                 {"parameters", run.weights().parameter_count()}});
  return answer;
}

}  // namespace
}  // namespace gpuvet::ml

int main(int argc, char** argv) {
  using namespace gpuvet;
  if (argc != 3) return 2;
  const Json requests = Json::parse(argv[1]);
  const at::Device device(requests.at(0).at("device").get<std::string>());
  if (device.is_cuda()) {
    at::globalContext().lazyInitDevice(at::kCUDA);
    c10::cuda::setCurrentCUDAStream(c10::cuda::getStreamFromPool());
  }
  ml::memory::limit(device, std::nullopt);
  const auto ranks = ml::join_ranks(ml::read_membership(device.is_cpu()), device);
  std::ofstream answers(argv[2] + std::to_string(ranks->rank()));
  for (const Json& request : requests) answers << dump_json(ml::train(request, device, *ranks)) << '\n';
}
