#include "workers/cuda/exact_tests.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <utility>

namespace gpuvet::gpu {
namespace {

std::string unit_of(const TileKind& kind) {
  if (kind.multiplier != Multiplier::fma) return "tensor cores";
  return kind.operands == Operands::f64 ? "FP64 units" : "FP32 units";
}

}  // namespace

unsigned ExactTest::result_bits() const {
  if (kind) return tile_kinds.at(*kind).sum().bits();
  return sm_unit == SmUnit::fp64 ? 64 : 32;
}

std::vector<ExactTest> exact_tests() {
  std::vector<ExactTest> tests;
  for (const bool is_gemm : {true, false}) {
    for (std::size_t place = 0; place < tile_kinds.size(); ++place) {
      const TileKind& kind = tile_kinds.at(place);
      // The units' own tests, below, do more with them.
      if (!is_gemm && kind.multiplier == Multiplier::fma) continue;
      tests.push_back({.name = fmt::format("{}_{}", is_gemm ? "gemm" : "sm", kind.name),
                       .unit = unit_of(kind),
                       .is_gemm = is_gemm,
                       .kind = place});
    }
  }
  tests.insert(tests.end(), {{.name = "sm_fp64", .unit = "FP64 units", .sm_unit = SmUnit::fp64},
                             {.name = "sm_fp32", .unit = "FP32 units", .sm_unit = SmUnit::fp32},
                             {.name = "sm_fp16", .unit = "FP16 units", .sm_unit = SmUnit::fp16},
                             {.name = "sm_integer", .unit = "integer units", .sm_unit = SmUnit::integer},
                             {.name = "sm_special", .unit = "special function units", .sm_unit = SmUnit::special},
                             {.name = "sm_shared_memory", .unit = "shared memory", .sm_unit = SmUnit::shared_memory}});
  return tests;
}

ExactRound compare_sms(const ExactTest& test, const std::vector<SmReport>& reports, const SmPlant& plant) {
  ExactRound round;
  std::map<std::uint64_t, std::size_t> votes;
  for (const SmReport& report : reports) {
    round.sms.push_back(report.sm);
    ++votes[report.digest];
  }
  const auto [digest, count] = *std::ranges::max_element(votes, {}, [](const auto& vote) { return vote.second; });
  // Zero is what a block that never ran leaves.
  if (2 * count <= reports.size() || digest == 0) {
    round.faults.push_back({.message = fmt::format("most of the SMs' {} do not agree on a result", test.unit),
                            .count = digest == 0 ? count : reports.size() - count});
    return round;
  }
  round.digest = digest;
  for (const SmReport& report : reports) {
    if (report.digest == digest) continue;
    round.faults.push_back(
        {.message = fmt::format("the {} of SM {} gave another result than {} other SMs", test.unit, report.sm, count),
         .detail = {{"sm", report.sm}},
         .is_planted = report.sm == plant.sm});
  }
  return round;
}

}  // namespace gpuvet::gpu
