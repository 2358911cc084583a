#include <gmock/gmock.h>

#include <cmath>

#include "workers/onnx/placement.hpp"
#include "workers/onnx/tensors.hpp"
#include "workers/sdk/job.hpp"

namespace gpuvet::ort {
namespace {

Placement placed(const std::map<std::string, std::string>& providers) {
  Json events = Json::array({{{"cat", "Session"}, {"name", "model_run"}, {"args", Json::object()}}});
  for (const auto& [kind, provider] : providers) {
    events.push_back({{"cat", "Node"}, {"args", {{"op_name", kind}, {"provider", provider + "ExecutionProvider"}}}});
  }
  return placement_in(events.dump());
}

TEST(Placement, OnlyAModelWhoseHeavyWorkWasOnTheGpuHasTheGpusMetricName) {
  EXPECT_EQ(placed({{"Conv", "CUDA"}, {"Shape", "CPU"}}).prefix(), "");
  EXPECT_EQ(placed({{"Relu", "CPU"}}).prefix(), "cpu_");
  const Placement quantized = placed({{"ConvInteger", "CPU"}, {"Relu", "CUDA"}, {"Shape", "CPU"}});
  EXPECT_EQ(quantized.prefix(), "mixed_");
  EXPECT_THAT(quantized.describe(), testing::EndsWith("left 2 of 3 nodes to the CPU, among them ConvInteger"));
  EXPECT_THROW(placement_in(""), sdk::JobError);
}

TEST(Outputs, DifferWithoutBoundIfOnlyOneIsFiniteOrTheirSizesDiffer) {
  using Values = std::vector<double>;
  EXPECT_DOUBLE_EQ(relative_difference(Values{3, 5, NAN}, Values{3, 4, NAN}), 0.2);
  EXPECT_EQ(relative_difference(Values{0}, Values{0}), 0);
  EXPECT_TRUE(std::isinf(relative_difference(Values{3, NAN}, Values{3, 4})));
  EXPECT_TRUE(std::isinf(relative_difference(Values{3}, Values{3, 4})));
}

}  // namespace
}  // namespace gpuvet::ort
