#include <gmock/gmock.h>

#include <set>

#include "unit/gpu/on_gpu.hpp"
#include "workers/gpu/kernels/random.hpp"
#include "workers/gpu/pacing.hpp"

namespace gpuvet::gpu {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Property;
using testing::Throws;

auto fails_with(int code, const std::string& words) {
  return Throws<sdk::JobError>(
      AllOf(Property(&sdk::JobError::return_code, code), Property(&sdk::JobError::what, HasSubstr(words))));
}

TEST(Check, ACudaErrorNamesTheActionAndHasItsOwnReturnCode) {
  const auto checking = [](cudaError_t status) { return [status] { check(status, "count sheep"); }; };
  EXPECT_NO_THROW(checking(cudaSuccess)());
  EXPECT_THAT(checking(cudaErrorIllegalAddress), fails_with(4, "CUDA could not count sheep"));
  EXPECT_THAT(checking(cudaErrorNoDevice), fails_with(35, "count sheep"));
  EXPECT_THAT(checking(cudaErrorInsufficientDriver), fails_with(35, "needs an NVIDIA driver"));
  EXPECT_THAT(checking(cudaErrorNoKernelImageForDevice), fails_with(34, "Turing"));
}

TEST(Random, TheWordsAreThoseOfSplitMix64) {
  EXPECT_EQ(random_word(0, 0), 0xE220A8397B1DCDAFULL);
  EXPECT_EQ(random_word(0, 1), 0x6E789E6AA1B965F4ULL);
}

TEST(Random, RealsFillTheRangeFromMinusOneToOne) {
  std::set<double> values;
  for (std::uint64_t i = 0; i < 2000; ++i) values.insert(random_real(7, i));
  EXPECT_EQ(values.size(), 2000U);
  EXPECT_THAT(*values.begin(), AllOf(testing::Ge(-1), testing::Lt(-0.99)));
  EXPECT_THAT(*values.rbegin(), AllOf(testing::Gt(0.99), testing::Lt(1)));
}

TEST(Pacing, AWindowHoldsAtLeastOneStepAndFinitelyMany) {
  EXPECT_EQ(steps_in(Seconds(0.05), Seconds(0.001)), 50);
  EXPECT_EQ(steps_in(Seconds(0.05), Seconds(10)), 1);
  EXPECT_EQ(steps_in(Seconds(0.05), Seconds(0)), 1'000'000'000);
}

using BufferOnGpu = OnGpu;

TEST_F(BufferOnGpu, AFailedAllocationDoesNotSpoilTheWorkAfterIt) {
  EXPECT_THAT([] { Buffer::on_device(std::size_t{1} << 44U); }, fails_with(4, "allocate 16777216 MiB on the GPU"));
  EXPECT_NO_THROW(check_launch());
  const std::vector<int> values{3, 1, 4};
  EXPECT_EQ(download<int>(upload<int>(values, stream()), stream()), values);
}

}  // namespace
}  // namespace gpuvet::gpu
