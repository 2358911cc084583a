#include "workers/host/linear_system.hpp"

#include <gmock/gmock.h>

#include <cmath>
#include <limits>

#include "protocol/return_code.hpp"
#include "workers/host/openblas.hpp"
#include "workers/host/sizing.hpp"
#include "workers/sdk/job.hpp"

namespace gpuvet::host {
namespace {

class Solved : public testing::Test {
 protected:
  static constexpr std::size_t order = 75;

  void SetUp() override {
    std::vector<double> a(order * order);
    system.generate(team, a, x);
    ASSERT_TRUE(OpenBlas().solve(a, x));
  }
  bool passes() { return residual_passes(system.scaled_residual(team, x)); }

  Topology topology;
  Team team{topology, spread(topology.cpus(), 2)};
  LinearSystem system{order, 7};
  std::vector<double> x = std::vector<double>(order);
};

TEST_F(Solved, TheSolutionPasses) { EXPECT_TRUE(passes()); }

TEST_F(Solved, AnErrorInTheTenthDigitFails) {
  *std::ranges::max_element(x) *= 1 + 1e-10;
  EXPECT_FALSE(passes());
}

TEST_F(Solved, NaNInfinityAndOverflowFail) {
  using Limits = std::numeric_limits<double>;
  for (const double wrong : {Limits::quiet_NaN(), Limits::infinity(), Limits::max()}) {
    x[3] = wrong;
    EXPECT_FALSE(passes()) << wrong;
  }
}

TEST_F(Solved, TheSolutionOfAnotherSeedFails) {
  system = LinearSystem(order, 8);
  EXPECT_FALSE(passes());
}

TEST(LinearSystem, CountsOperationsAsHplDoes) { EXPECT_DOUBLE_EQ(LinearSystem(300, 0).operations(), 18'135'000); }

TEST(LinearSystem, TheDefaultOrderGrowsWithThreadsAndFitsTheMemory) {
  EXPECT_GT(default_order(64, std::nullopt), default_order(2, std::nullopt));
  EXPECT_EQ(default_order(64, 64 * mib), 2048U);
}

TEST(OpenBlas, ASingularMatrixIsNotSolved) {
  std::vector<double> a{1, 2, 2, 4};
  std::vector<double> b{1, 1};
  EXPECT_FALSE(OpenBlas().solve(a, b));
}

TEST(OpenBlas, AMissingOrUnfitLibrarySaysHowToInstallIt) {
  for (const char* const library : {"libabsent.so.0", "libm.so.6"}) {
    EXPECT_THAT([&] { return OpenBlas(library); },
                testing::Throws<sdk::JobError>(
                    testing::AllOf(testing::Property(&sdk::JobError::return_code, return_code::binary_missing),
                                   testing::Property(&sdk::JobError::what, testing::HasSubstr("apt-get install")))));
  }
}

}  // namespace
}  // namespace gpuvet::host
