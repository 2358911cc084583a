#include "workers/cuda/nvbandwidth_cases.hpp"

#include <fmt/format.h>

namespace gpuvet::gpu {
namespace {

// A test's name says all there is to know about it.
bool says(const TestCase& test, std::string_view words) { return test.name.find(words) != std::string::npos; }

Cell host_cell(const TestCase& test, const Device& device, const std::vector<Device>& devices, bool near_host) {
  const bool inbound = test.name.starts_with("host_");
  Cell cell{.position = fmt::format("cpu0_gpu{}", device.label), .device = &device, .peer = nullptr};
  const auto add = [&](const Device& gpu) {
    const Place host = on_host(near_host ? gpu.numa_node : std::nullopt);
    const Place from = inbound ? host : on(gpu);
    const Place to = inbound ? on(gpu) : host;
    cell.routes.push_back({.from = from, .to = to, .worker = &gpu, .background = &gpu != &device});
    if (says(test, "bidirectional"))
      cell.routes.push_back({.from = to, .to = from, .worker = &gpu, .background = true});
  };
  add(device);
  for (const auto& other : devices) {
    if (says(test, "all") && &other != &device) add(other);
  }
  return cell;
}

/// `worker` reads from `other`, or writes to it.
Route peer_route(const TestCase& test, const Device& worker, const Device& other) {
  const bool reads = says(test, "read") || test.is_latency;
  return {.from = on(reads ? other : worker), .to = on(reads ? worker : other), .worker = &worker};
}

Cell pair_cell(const TestCase& test, const Device& row, const Device& column) {
  Cell cell{.position = fmt::format("gpu{}_gpu{}", row.label, column.label),
            .device = &row,
            .peer = &column,
            .routes = {peer_route(test, row, column)}};
  if (says(test, "bidirectional")) cell.routes.push_back(peer_route(test, column, row));
  return cell;
}

Cell fan_cell(const TestCase& test, const Device& one, const std::vector<Device>& devices) {
  Cell cell{.position = fmt::format("gpu0_gpu{}", one.label), .device = &one, .peer = nullptr, .summed = true};
  for (const auto& other : devices) {
    if (&other == &one) continue;
    cell.routes.push_back(says(test, "one_to_all") ? peer_route(test, one, other) : peer_route(test, other, one));
  }
  return cell;
}

}  // namespace

std::vector<TestCase> nvbandwidth_cases() {
  std::vector<TestCase> cases;
  for (const Engine engine : {Engine::dma, Engine::sm}) {
    for (const char* stem :
         {"host_to_device_memcpy", "device_to_host_memcpy", "host_to_device_bidirectional_memcpy",
          "device_to_host_bidirectional_memcpy", "device_to_device_memcpy_read", "device_to_device_memcpy_write",
          "device_to_device_bidirectional_memcpy_read", "device_to_device_bidirectional_memcpy_write",
          "all_to_host_memcpy", "all_to_host_bidirectional_memcpy", "host_to_all_memcpy",
          "host_to_all_bidirectional_memcpy", "all_to_one_write", "all_to_one_read", "one_to_all_write",
          "one_to_all_read"}) {
      cases.push_back({fmt::format("{}_{}", stem, engine == Engine::dma ? "ce" : "sm"), false, engine});
    }
  }
  cases.push_back({"host_device_latency_sm", true, Engine::sm});
  cases.push_back({"device_to_device_latency_sm", true, Engine::sm});
  cases.push_back({"device_local_copy", false, Engine::dma});
  return cases;
}

std::vector<Cell> cells_of(const TestCase& test, const std::vector<Device>& devices, bool near_host) {
  std::vector<Cell> cells;
  for (const auto& device : devices) {
    if (says(test, "host")) {
      cells.push_back(host_cell(test, device, devices, near_host));
    } else if (says(test, "local")) {
      cells.push_back({fmt::format("gpu0_gpu{}", device.label), &device, nullptr, {{on(device), on(device), &device}}});
    } else if (says(test, "device_to_device")) {
      for (const auto& column : devices) {
        if (&column != &device) cells.push_back(pair_cell(test, device, column));
      }
    } else if (devices.size() > 1) {
      cells.push_back(fan_cell(test, device, devices));
    }
  }
  return cells;
}

}  // namespace gpuvet::gpu
