#include <gmock/gmock.h>
#include <rapidcheck/gtest.h>

#include <algorithm>

#include "base/error.hpp"
#include "workers/blas/format.hpp"
#include "workers/blas/shapes.hpp"
#include "workers/blas/tuning.hpp"

namespace gpuvet::gpu {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

std::vector<std::size_t> rows_of(const std::string& range) {
  std::vector<std::size_t> rows;
  for (const GemmShape& shape : expand_shapes({range + ",1,1"}, "0")) rows.push_back(shape.m);
  return rows;
}

TEST(Shapes, RangesDoubleMultiplyOrAddAndIncludeTheirEnd) {
  EXPECT_THAT(rows_of("5"), ElementsAre(5));
  EXPECT_THAT(rows_of("2:16"), ElementsAre(2, 4, 8, 16));
  EXPECT_THAT(rows_of("2:53:3"), ElementsAre(2, 6, 18));
  EXPECT_THAT(rows_of("1:100:x10"), ElementsAre(1, 10, 100));
  EXPECT_THAT(rows_of("16:48:+16"), ElementsAre(16, 32, 48));
}

TEST(Shapes, EveryCombinationComesOnce) {
  EXPECT_THAT(expand_shapes({"1:2,3,4", "2,3,4"}, "4:8"),
              testing::UnorderedElementsAre(GemmShape{1, 3, 4, 4}, GemmShape{2, 3, 4, 4}, GemmShape{1, 3, 4, 8},
                                            GemmShape{2, 3, 4, 8}));
}

TEST(Shapes, ABatchOfZeroIsOneProduct) {
  EXPECT_EQ(expand_shapes({"2,3,5"}, "0").at(0).operations(), 60);
  EXPECT_EQ(expand_shapes({"2,3,5"}, "7").at(0).operations(), 420);
}

TEST(Shapes, ShapesThatAreMalformedOrWouldNeverEndAreRefused) {
  for (const std::string shape :
       {"", "1,2", "1,2,3,4", "0,1,1", "-1,1,1", "a,1,1", "1:8:1,1,1", "1:8:x1,1,1", "1:8:+0,1,1", "99999999,1,1"}) {
    EXPECT_THAT([&] { expand_shapes({shape}, "0"); }, ThrowsMessage<InputError>(HasSubstr("'" + shape + "'")));
  }
  EXPECT_THAT([] { expand_shapes({"1,1,1"}, "0:8"); }, ThrowsMessage<InputError>(HasSubstr("not a batch")));
  EXPECT_THAT([] { rows_of("8:4"); }, ThrowsMessage<InputError>(HasSubstr("8:4 is empty")));
  EXPECT_THAT([] { rows_of("1:9999999:+1"); }, ThrowsMessage<InputError>(HasSubstr("more than")));
  EXPECT_THAT([] { expand_shapes({"1:999:+1,1:999:+1,1"}, "0"); }, ThrowsMessage<InputError>(HasSubstr("more than")));
}

TEST(Formats, AGpuIsOfferedOnlyWhatItHas) {
  const auto offered = [](int compute_capability) {
    auto formats = precision_formats();
    std::erase_if(formats, [&](const GemmFormat& format) { return !format.runs_on(compute_capability); });
    return names_of(formats);
  };
  EXPECT_THAT(offered(75), ElementsAre("fp64", "fp32", "fp16", "fp16_tc", "int8_tc"));
  EXPECT_THAT(offered(89), testing::AllOf(Contains("fp8_tc"), testing::Not(Contains("fp64_tc"))));
  EXPECT_THAT(offered(90), testing::AllOf(Contains("fp64_tc"), testing::Not(Contains("fp4_tc"))));
}

constexpr Seconds ample{3600};

RC_GTEST_PROP(Tuning, WithoutNoiseTheFastestWayWins, ()) {
  const auto times = *rc::gen::nonEmpty(rc::gen::container<std::vector<int>>(rc::gen::inRange(1000, 1200)));
  const std::size_t best = fastest_way(times.size(), ample, [&](std::size_t way) { return Seconds(times.at(way)); });
  RC_ASSERT(times.at(best) == std::ranges::min(times));
}

TEST(Tuning, OneLuckyTrialDoesNotDecideACloseCall) {
  int trials_of_slower = 0;
  const auto trial = [&](std::size_t way) { return Seconds(way == 1 ? 1.0 : (trials_of_slower++ == 0 ? 0.98 : 1.02)); };
  EXPECT_EQ(fastest_way(2, ample, trial), 1U);
}

TEST(Tuning, AHopelessWayIsTriedOnce) {
  const std::vector<double> times{2, 1.01, 1, 3};
  std::vector<int> trials(times.size());
  fastest_way(times.size(), ample, [&](std::size_t way) {
    ++trials.at(way);
    return Seconds(times.at(way));
  });
  EXPECT_THAT(trials, ElementsAre(1, testing::Gt(2), testing::Gt(2), 1));
}

TEST(Tuning, WithNoTimeOnlyTheFavouriteIsTried) {
  std::vector<std::size_t> tried;
  const auto trial = [&](std::size_t way) { return Seconds(10.0 - static_cast<double>(tried.emplace_back(way))); };
  EXPECT_EQ(fastest_way(8, Seconds(0), trial), 0U);
  EXPECT_THAT(tried, ElementsAre(0));
}

}  // namespace
}  // namespace gpuvet::gpu
