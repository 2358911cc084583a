#include "machine/inventory.hpp"

#include <gtest/gtest.h>

#include "base/error.hpp"

namespace gpuvet::machine {
namespace {

Inventory full_inventory() {
  const Gpu slice{.uuid = "MIG-1",
                  .parent_uuid = "GPU-1",
                  .name = "H100",
                  .serial = "165",
                  .pci_address = "0000:3b:00.0",
                  .index = 3,
                  .compute_capability = 90,
                  .sm_count = 16,
                  .max_sm_clock_mhz = 1980,
                  .max_memory_clock_mhz = 2619,
                  .memory_bus_bits = 640,
                  .memory_bytes = 10ULL << 30U,
                  .used_memory_bytes = 0,
                  .ecc_enabled = false,
                  .power_limit_w = 500.5,
                  .default_power_limit_w = 700,
                  .utilization_percent = 12,
                  .processes = {{.pid = 7, .name = "train", .memory_bytes = 9}, {.pid = 8}},
                  .card_link = {5, 16},
                  .slot_link = {4, 8},
                  .upstream_link = {3, 4},
                  .numa_node = 1};
  Inventory inventory{
      .node = "n07",
      .host = {.cpu_model = "Xeon", .usable_cpus = 6, .usable_memory_bytes = 99, .is_virtual = true},
      .driver = {.installed = true, .version = "580", .cuda_version = 13000, .nvml_problem = "a", .cuda_problem = "b"},
      .gpus = {slice, Gpu{.uuid = "GPU-2"}},
      .unfinished = "starting CUDA"};
  for (const GpuState state :
       {GpuState::withheld, GpuState::vfio, GpuState::other, GpuState::unclaimed, GpuState::lost, GpuState::unusable}) {
    inventory.absent.push_back({.state = state, .pci_address = "0000:4b:00.0", .uuid = "GPU-3", .detail = "why"});
  }
  return inventory;
}

TEST(InventoryJson, KeepsEveryFieldAndEveryGap) {
  EXPECT_EQ(inventory_from_json(Json::parse(dump_json(to_json(full_inventory())))), full_inventory());
}

TEST(InventoryJson, OnlyThatOfAnEarlierReleaseTellsOfAMissingCudaLibraryInWords) {
  Inventory inventory = full_inventory();
  inventory.driver.cuda_problem = "libcuda.so.1: cannot open shared object file: No such file or directory";
  Json document = to_json(inventory);
  EXPECT_FALSE(inventory_from_json(document).driver.lacks_cuda_library);
  document["driver"].erase("lacks_cuda_library");
  EXPECT_TRUE(inventory_from_json(document).driver.lacks_cuda_library);
  document["driver"]["cuda_problem"] = "system not yet initialized (CUDA error 802)";
  EXPECT_FALSE(inventory_from_json(document).driver.lacks_cuda_library);
}

TEST(InventoryJson, SkipsUnknownKeys) {
  Json document = to_json(full_inventory());
  document["gpus"][0]["colour"] = "green";
  EXPECT_EQ(inventory_from_json(document), full_inventory());
}

TEST(InventoryJson, RefusesWhatIsNoInventory) {
  for (const char* text :
       {"[]", "{}", R"({"node": "n"})", R"({"node": "n", "gpus": 3})", R"({"node": "n", "gpus": [{}]})",
        R"({"node": "n", "gpus": [{"uuid": "u", "sm_count": "many"}]})",
        R"({"node": "n", "gpus": [], "absent": [{"state": "melted"}]})"}) {
    EXPECT_THROW(inventory_from_json(Json::parse(text)), InputError) << text;
  }
}

TEST(Inventory, FindsAGpuByItsWholeUuid) {
  const Inventory inventory = full_inventory();
  EXPECT_EQ(inventory.find_gpu("GPU-2"), &inventory.gpus[1]);
  EXPECT_EQ(inventory.find_gpu("GPU-"), nullptr);
}

}  // namespace
}  // namespace gpuvet::machine
