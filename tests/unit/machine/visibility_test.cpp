#include "machine/visibility.hpp"

#include <gtest/gtest.h>

#include "base/text.hpp"

namespace gpuvet::machine {
namespace {

std::string selected(const std::optional<std::string>& variable) {
  const std::vector<NvmlDevice> devices{
      {.gpu = {.uuid = "GPU-aa11"}},
      {.answer = NvmlDevice::Answer::refused},
      {.gpu = {.uuid = "GPU-aa22"}},
      {.gpu = {.uuid = "GPU-bb33"}, .mig_enabled = true, .slices = {{.uuid = "MIG-c1"}, {.uuid = "MIG-c2"}}},
  };
  std::vector<std::string> uuids;
  for (const Choice& choice : select_visible(variable, devices).choices) {
    uuids.push_back(choice.slice != nullptr ? choice.slice->uuid : choice.card->gpu.uuid);
  }
  return join(uuids, " ");
}

TEST(Visibility, UnsetSelectsAllAndEmptyNone) {
  EXPECT_EQ(selected(std::nullopt), "GPU-aa11 GPU-aa22 GPU-bb33");
  EXPECT_EQ(selected(""), "");
}

TEST(Visibility, IndicesKeepTheirOrderAndSkipRefusedDevices) { EXPECT_EQ(selected("1, 0"), "GPU-aa22 GPU-aa11"); }

TEST(Visibility, AUniquePrefixNamesAGpuOrASlice) {
  EXPECT_EQ(selected("GPU-b,MIG-c2,GPU-AA11"), "GPU-bb33 MIG-c2 GPU-aa11");
}

TEST(Visibility, TheFirstInvalidEntryEndsTheList) {
  for (const std::string invalid : {"-1", "3", "", "all", "99999999999999999999999", "GPU-aa22"}) {
    EXPECT_EQ(selected("0," + invalid + ",2"), "GPU-aa11") << invalid;
  }
  for (const std::string invalid : {"GPU-aa", "GPU-", "GPU-ff", "MIG-c", "1", ""}) {
    EXPECT_EQ(selected("GPU-aa11," + invalid + ",GPU-bb33"), "GPU-aa11") << invalid;
  }
}

TEST(Visibility, ARepeatedDeviceSelectsNone) { EXPECT_EQ(selected("0,1,0"), ""); }

}  // namespace
}  // namespace gpuvet::machine
