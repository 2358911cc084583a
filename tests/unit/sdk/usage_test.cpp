#include <dlfcn.h>
#include <gmock/gmock.h>

#include <thread>

#include "protocol/parameters.hpp"
#include "unit/machine/staging.hpp"
#include "workers/sdk/benchmark.hpp"
#include "workers/sdk/channel.hpp"

namespace gpuvet::sdk {
namespace {

using testing::ElementsAre;
using testing::Pair;

class JobUsage : public machine::StagedMachine {
 protected:
  void SetUp() override {
    StagedMachine::SetUp();
    ASSERT_NE(dlopen(GPUVET_BUILD_DIR "/tests/fakes/nvml/libnvidia-ml.so.1", RTLD_NOW), nullptr);
    ASSERT_EQ(setenv("GPUVET_FAKE_DRIVER", (root() / "driver.json").c_str(), 1), 0);
    draw(100);
  }

  void draw(double watts) const {
    const Json small{{"uuid", "GPU-11"}, {"power_w", watts}, {"memory_bytes", gib}, {"used_memory_bytes", mib}};
    const Json large{{"uuid", "GPU-22"}, {"power_w", 50}, {"memory_bytes", gib}, {"used_memory_bytes", 8 * mib}};
    write("driver.json", dump_json({{"gpus", {small, large}}}));
  }

  /// The figures whose names end so, with their run before them.
  static std::map<std::string, double> figures(const std::string& end, int runs, const std::function<void(Job&)>& run) {
    BenchmarkSpec spec{.name = "b", .metrics = {{"<what>_bw", "GB/s", Better::higher, ""}}};
    add_common_parameters(spec);
    const Pipe input = make_pipe();
    Pipe output = make_pipe();
    Channel channel(input.read.get(), output.write.get());
    Job(spec, {.parameters = with_defaults(spec, {{"run_count", runs}})}, channel).execute(run);
    output.write.close();
    std::map<std::string, double> found;
    LineReader lines(max_event_bytes);
    while (lines.fill(output.read.get()) != LineReader::State::ended) {
      while (const auto line = lines.next()) {
        const Event event = parse_event(*line);
        const auto* figure = std::get_if<Figure>(&event);
        if (figure != nullptr && figure->metric.ends_with(end)) {
          found[std::to_string(figure->run) + figure->metric] = figure->value;
        }
      }
    }
    return found;
  }

  static double slow_step(std::int64_t /*steps*/) {
    std::this_thread::sleep_for(Seconds(0.05));
    return 1000;
  }
};

TEST_F(JobUsage, OnlyARateThatIsKeptUpHasAFigurePerWattAndItLeavesOutTheRamp) {
  const auto run = [&](Job& job) {
    job.watch("22");
    job.watch("11");
    job.measure("short_bw", {.warmup_steps = 0, .steps = 1}, slow_step);
    job.measure("burst_bw", {.statistic = Statistic::median, .duration = Seconds(0.8)}, slow_step);
    int calls = 0;
    job.measure("kept_bw", {.warmup_steps = 10, .duration = Seconds(2)}, [&](std::int64_t steps) {
      if (++calls == 11) draw(500);
      return slow_step(steps);
    });
  };
  EXPECT_THAT(figures("_per_watt", 1, run), ElementsAre(Pair("0usage_kept_bw_per_watt", testing::DoubleNear(2, 1e-9))));
}

TEST_F(JobUsage, EachRunHasThePeakOfItsFullestGpu) {
  const auto run = [](Job& job) {
    job.watch("22");
    job.watch("11");
    job.measure("a_bw", {.warmup_steps = 0, .steps = 1}, slow_step);
  };
  EXPECT_THAT(figures("_memory", 2, run), ElementsAre(Pair("0usage_peak_memory", 8), Pair("1usage_peak_memory", 8)));
}

}  // namespace
}  // namespace gpuvet::sdk
