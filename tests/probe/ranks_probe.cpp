// Runs the collectives and gradient buckets, for tests/models/launching.py. The first argument is a list of requests.
// Each answer is a line of the file that the second names, with the rank appended.

#include <ATen/cuda/CUDAContextLight.h>
#include <c10/cuda/CUDAStream.h>

#include <cstdlib>
#include <fstream>
#include <thread>

#include "base/error.hpp"
#include "values.hpp"
#include "workers/sdk/job.hpp"
#include "workers/torch/collectives/gradient_buckets.hpp"
#include "workers/torch/collectives/meeting.hpp"

namespace gpuvet::ml {
namespace {

Json membership_under(const Json& request) {
  ::clearenv();
  for (const auto& [name, value] : request.at("variables").items())
    ::setenv(name.c_str(), value.get<std::string>().c_str(), 1);
  const Membership membership = read_membership(field_or(request, "prefers_mpi", false));
  Json answer{
      {"place", {membership.rank, membership.size, membership.local_rank}},
      {"launcher", std::array{"none", "torchrun", "mpi", "slurm"}.at(static_cast<std::size_t>(membership.launcher))},
      {"can_use_mpi", can_use_mpi(membership)},
      {"timeout", ranks::join_timeout().count()}};
  if (!field_or(request, "meets", false)) return answer;
  const ranks::MeetingPoint point = read_meeting_point(membership);
  answer.update({{"host", point.host}, {"port", point.port}, {"is_served", point.is_served}});
  return answer;
}

/// Rank r has 10 r, 10 r + 1, ...
Json small_calls(Collectives& ranks, at::Device device) {
  Json answer;
  for (const at::ScalarType type : {at::kHalf, at::kBFloat16, at::kFloat, at::kDouble, at::kLong}) {
    const auto options = at::device(device).dtype(type);
    const auto after = [&](const std::function<void(const Tensor&)>& call) {
      const Tensor values = at::arange(4, options) + 10 * ranks.rank();
      call(values);
      return list_of(values);
    };
    const auto reduced = [&](Reduction reduction) {
      return after([&](const Tensor& values) { ranks.all_reduce(values, reduction); });
    };
    answer[toString(type)] = {
        {"sum", reduced(Reduction::sum)},
        {"average", reduced(Reduction::average)},
        {"max", reduced(Reduction::max)},
        {"min", reduced(Reduction::min)},
        {"broadcast", after([&](const Tensor& values) { ranks.broadcast(values); })},
        {"all_gather", after([&](const Tensor& values) { ranks.all_gather(values.narrow(0, 0, 2).clone(), values); })},
        {"all_to_all", after([&](const Tensor& values) { ranks.all_to_all(values.clone(), values); })}};
  }
  return answer;
}

/// Whether each call is right for `count` bytes from each of two ranks.
Json long_calls(Collectives& ranks, at::Device device, int64_t count) {
  constexpr int period = 101;
  const auto of_rank = [&](int rank) {
    return (at::arange(period, at::device(device).dtype(at::kByte)) + rank)
        .repeat({count / period + 1})
        .narrow(0, 0, count);
  };
  Json answer;
  Tensor values = of_rank(ranks.rank());
  const Tensor whole = at::zeros({2, count}, values.options());
  ranks.all_gather(values, whole);
  answer["all_gather"] = whole[0].equal(of_rank(0)) && whole[1].equal(of_rank(1));
  ranks.all_reduce(values, Reduction::sum);
  answer["all_reduce"] = values.equal(whole[0].add_(whole[1]));
  values = of_rank(ranks.rank());
  ranks.broadcast(values);
  answer["broadcast"] = values.equal(of_rank(0));
  return answer;
}

/// What a started sum comes to while this thread makes no call.
Json unattended_sum(Collectives& ranks) {
  const Tensor values = at::ones({1 << 20});
  ranks.start_all_reduce(values, Reduction::sum);
  for (const auto deadline = after(Seconds(10)); values.min().item<double>() == 1 && Clock::now() < deadline;) {
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
  }
  const Json answer{{"before_finish", values.min().item<double>()}};
  ranks.finish();
  return answer;
}

/// Notes the reductions that are started.
class Watched final : public Collectives {
 public:
  Watched(Collectives& real, Json& events) : real_(real), events_(events) {}
  int rank() const override { return real_.rank(); }
  int size() const override { return real_.size(); }
  void all_reduce(const Tensor& tensor, Reduction reduction) override { real_.all_reduce(tensor, reduction); }
  void broadcast(const Tensor& tensor) override { real_.broadcast(tensor); }
  void all_gather(const Tensor& part, const Tensor& whole) override { real_.all_gather(part, whole); }
  void all_to_all(const Tensor& sent, const Tensor& received) override { real_.all_to_all(sent, received); }
  void start_all_reduce(const Tensor& tensor, Reduction reduction) override {
    events_.push_back(fmt::format("start {} MiB of {}", tensor.nbytes() >> 20U, toString(tensor.scalar_type())));
    real_.start_all_reduce(tensor, reduction);
  }
  void start_mean_of_share(const Tensor& whole, const Tensor& part) override { real_.start_mean_of_share(whole, part); }
  void finish() override { real_.finish(); }

 private:
  Collectives& real_;
  Json& events_;
};

/// A step gives each rank a list of [parameter, gradient], in the order of the forward pass.
Json bucket_steps(Collectives& real, at::Device device, const Json& request) {
  Json events = Json::array();
  std::vector<Tensor> parameters;
  for (const Json& wanted : request.at("parameters")) {
    const auto shape = wanted.at("shape").get<std::vector<int64_t>>();
    const Tensor values =
        at::zeros(shape, at::device(device).dtype(field_or(wanted, "half", false) ? at::kHalf : at::kFloat));
    parameters.push_back(
        (shape.size() == 4 ? values.contiguous(at::MemoryFormat::ChannelsLast) : values).requires_grad_());
  }
  const auto backward = [&](const Json& uses) {
    events = Json::array();
    for (const Tensor& parameter : parameters) parameter.mutable_grad().reset();
    Tensor loss = at::zeros({}, at::device(device));
    for (const Json& use : uses) {
      const auto index = use.at(0).get<std::size_t>();
      const Tensor term = parameters.at(index).sum(at::kFloat) * use.at(1).get<double>();
      term.register_hook([&events, index](const Tensor&) { events.push_back(fmt::format("gradient {}", index)); });
      loss = loss + term;
    }
    loss.backward();
  };

  Watched ranks(real, events);
  Json steps = Json::array();
  const auto rank = static_cast<std::size_t>(ranks.rank());
  {
    GradientBuckets buckets(ranks, parameters);
    for (const Json& step : request.at("steps")) {
      backward(step.at(rank));
      events.push_back("finish");
      buckets.finish();
      Json& found = steps.emplace_back(Json{{"events", events}});
      for (const Tensor& parameter : parameters) {
        found["lowest"].push_back(parameter.grad().min().item<double>());
        found["highest"].push_back(parameter.grad().max().item<double>());
        found["has_its_strides"].push_back(parameter.grad().strides() == parameter.strides());
      }
    }
  }
  backward(request.at("steps").front().at(rank));
  return {{"steps", steps}, {"events_without_buckets", events}};
}

Json serve(const Json& request) {
  const auto action = request.at("action").get<std::string>();
  if (action == "membership") return membership_under(request);
  Membership membership = read_membership(false);
  membership.purpose = field_or<std::string>(request, "purpose");
  if (action == "meet") return {{"heard", meet(membership, request.at("message").get<std::string>())}};

  const at::Device device(field_or<std::string>(request, "device", "cpu"));
  if (device.is_cuda()) {
    at::globalContext().lazyInitDevice(at::kCUDA);
    // Without a call into it, the linker may drop LibTorch's CUDA library.
    at::cuda::getCurrentDeviceProperties();
    c10::cuda::setCurrentCUDAStream(c10::cuda::getStreamFromPool());
  }
  const auto ranks = join_ranks(membership, device);
  if (action == "unattended") return unattended_sum(*ranks);
  if (action == "desert") {
    if (ranks->rank() == 1) throw InputError("deserted");
    return small_calls(*ranks, device);
  }
  return {{"small", small_calls(*ranks, device)},
          {"long", long_calls(*ranks, device, request.at("count").get<int64_t>())},
          {"buckets", bucket_steps(*ranks, device, request)}};
}

Json answer_to(const Json& request) {
  try {
    return serve(request);
  } catch (const sdk::JobError& error) {
    return {{"error", error.what()}, {"code", error.return_code()}};
  } catch (const InputError& error) {
    return {{"error", error.what()}, {"code", 1}};
  }
}

}  // namespace
}  // namespace gpuvet::ml

int main(int argc, char** argv) {
  using namespace gpuvet;
  if (argc != 3) return 2;
  const char* rank = std::getenv("RANK") != nullptr ? std::getenv("RANK") : std::getenv("OMPI_COMM_WORLD_RANK");
  std::ofstream answers(std::string(argv[2]) + (rank != nullptr ? rank : "0"));
  for (const Json& request : Json::parse(argv[1])) answers << dump_json(ml::answer_to(request)) << '\n' << std::flush;
}
