#include "suite/milabench/change.hpp"

#include <fmt/format.h>

#include "base/text.hpp"

namespace gpuvet::milabench {
namespace {

Node usual_mode(Launch launch, const std::string& place) {
  const bool is_joined = launch == Launch::each_gpu_joined;
  Node mode = mapping_at(place);
  put(mode, "name", word_at(is_joined ? "torch.distributed" : "local", place));
  put(mode, "proc_num", word_at(launch == Launch::once ? "1" : "auto", place));
  if (is_joined) put(mode, "node_num", word_at("1", place));
  if (launch == Launch::each_gpu_in_turn) put(mode, "parallel", word_at("false", place));
  return mode;
}

}  // namespace

void Fates::add(const Node& setting, const std::string& entry, bool is_taken, const std::string& refusal) {
  Fate& fate = fates_.try_emplace({setting.key_place, setting.key}, Fate{setting, refusal}).first->second;
  fate.is_taken = fate.is_taken || is_taken;
  if (!is_taken) fate.passed_over.push_back(entry);
}

void Fates::tell(Problems& problems) const {
  for (const auto& [id, fate] : fates_) {
    if (fate.passed_over.empty()) continue;
    if (fate.is_taken) {
      problems.warn(id.first, fmt::format("'{}' has no meaning for {}, and is ignored there", id.second,
                                          join(fate.passed_over, ", ")));
    } else if (fate.refusal.empty()) {
      warn_of_ignored(fate.setting, problems);
    } else {
      problems.error(id.first, fate.refusal);
    }
  }
}

const Node* Change::setting(const std::string& key) {
  seen.insert(key);
  return settings.given(key);
}

bool Change::takes(const Node& member, bool can_take) {
  fates.add(member, entry.key, can_take);
  return can_take;
}

void Change::set_parameter(const std::string& name, Node value) {
  const std::string place = value.place;
  put(mapping_in(result, "parameters", place), name, std::move(value));
}

const Node* Change::parameter(const std::string& name) const {
  for (const Node* holder : {&result, &entry}) {
    const Node* parameters = holder->given("parameters");
    if (parameters != nullptr && parameters->find(name) != nullptr) return parameters->given(name);
  }
  return nullptr;
}

std::vector<Node>& Change::modes() {
  if (Node* changed = result.find("modes")) return changed->children;
  const Node* own = entry.given("modes");
  if (own == nullptr || (own->is_list() && own->children.empty())) {
    const Launch launch = parameter("distributed_impl") != nullptr ? Launch::each_gpu_joined : benchmark.launch;
    return put(result, "modes", list_at({usual_mode(launch, entry.place)}, entry.place)).children;
  }
  if (!own->is_list()) suite::fail_type(*own, "a list whose items start with '- name: local'");
  return put(result, "modes", *own).children;
}

void Change::set_variable(const std::string& name, const Node& value) {
  for (Node& mode : modes()) put(mapping_in(mode, "env", value.place), name, value);
}

}  // namespace gpuvet::milabench
