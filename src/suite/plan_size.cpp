#include "suite/plan_size.hpp"

#include <algorithm>

namespace gpuvet::suite {
namespace {

/// What the allocator adds to a block, with its rounding.
constexpr std::size_t block_overhead = 24;
/// The links of a std::map's node, and two strings.
constexpr std::size_t variable_bytes = 32 + (2 * sizeof(std::string)) + block_overhead;
/// Its GPU's UUID, and its place in the lists of stages, rounds and groups.
constexpr std::size_t bookkeeping_bytes = 250;

std::size_t heap_bytes(const std::string& text) {
  return text.size() > std::string().capacity() ? text.size() + block_overhead : 0;
}

std::size_t heap_bytes(const std::map<std::string, std::string>& variables) {
  std::size_t bytes = 0;
  for (const auto& [name, value] : variables) bytes += variable_bytes + heap_bytes(name) + heap_bytes(value);
  return bytes;
}

std::size_t heap_bytes(const Json& value) {
  if (value.is_string()) return sizeof(std::string) + block_overhead + heap_bytes(value.get_ref<const std::string&>());
  if (!value.is_structured()) return 0;
  std::size_t bytes = sizeof(Json::array_t) + (2 * block_overhead);
  for (auto item = value.begin(); item != value.end(); ++item) {
    bytes += sizeof(Json) + heap_bytes(*item) + (value.is_object() ? sizeof(std::string) + heap_bytes(item.key()) : 0);
  }
  return bytes;
}

}  // namespace

std::size_t job_count(const Entry& entry, const Mode& mode, const machine::Inventory& inventory) {
  const int gpus = entry.parameters.value("no_gpu", Json()) == true ? 0 : static_cast<int>(inventory.gpus.size());
  const int last = mode.proc_num.value_or(std::max(1, gpus));
  const int first = std::min(last, mode.first_count.value_or(last));
  return static_cast<std::size_t>((first + last) * (last - first + 1) / 2);
}

std::size_t job_bytes(const Suite& suite, const Entry& entry, const Mode& mode) {
  // A pattern tells each job its step and its group.
  const std::size_t of_pattern = mode.pattern ? 2 * (variable_bytes + (2 * block_overhead)) : 0;
  return sizeof(PlannedJob) + bookkeeping_bytes + heap_bytes(entry.key) + heap_bytes(entry.benchmark) +
         heap_bytes(job_folder(entry.key, 0)) + heap_bytes(entry.parameters) + heap_bytes(mode.prefix) +
         heap_bytes(mode.environment) + heap_bytes(suite.environment) + heap_bytes(mode.mca) + of_pattern;
}

}  // namespace gpuvet::suite
