#include "judge/subject.hpp"

#include <fmt/format.h>

namespace gpuvet::judge {

std::string subject_name(const machine::Inventory& inventory, const std::string& uuid) {
  if (uuid.empty()) return "host";
  const machine::Gpu* gpu = inventory.find_gpu(uuid);
  if (gpu == nullptr) return uuid;
  const std::string name = fmt::format("GPU {}", gpu->index.value_or(static_cast<int>(gpu - inventory.gpus.data())));
  return gpu->parent_uuid.empty() ? name : name + " " + uuid.substr(0, 12);
}

Finding finding_about(const machine::Inventory& inventory, const std::string& uuid, Status status, std::string code,
                      std::string check) {
  const machine::Gpu* gpu = inventory.find_gpu(uuid);
  return {.status = status,
          .code = std::move(code),
          .check = std::move(check),
          .node = inventory.node,
          .device = uuid,
          .serial = gpu != nullptr ? gpu->serial : "",
          .subject = subject_name(inventory, uuid)};
}

}  // namespace gpuvet::judge
