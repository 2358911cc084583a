#include "suite/milabench/family.hpp"

#include <algorithm>
#include <array>

#include "suite/milabench/work.hpp"

namespace gpuvet::milabench {
namespace {

struct Heirs {
  std::string parent;
  std::vector<std::string> names;
  /// The parameters that each sets itself.
  std::vector<std::string> own = {};
};

const std::vector<Heirs>& family() {
  static const std::vector<Heirs> all{
      {"_defaults", {"_torchvision"}, {"precision", "learning_rate"}},
      {"_defaults", {"_hf"}, {"precision"}},
      {"_defaults", {"_accelerate_opt"}, {"num_steps"}},
      {"_defaults", {"dlrm", "stargan", "super-slomo"}, {"batch_size"}},
      {"_torchvision", {"resnet50", "regnet_y_128gf", "_convnext_large-base"}, {"batch_size"}},
      {"_convnext_large-base",
       {"convnext_large-fp32", "convnext_large-tf32", "convnext_large-fp16", "convnext_large-tf32-fp16"},
       {"precision"}},
      {"_hf", {"_bert-base", "t5", "reformer", "whisper"}, {"batch_size"}},
      {"_bert-base", {"bert-fp32", "bert-tf32", "bert-fp16", "bert-tf32-fp16"}, {"precision"}},
      {"_timm", {"resnet152", "davit_large"}, {"batch_size"}},
      {"_timm", {"focalnet"}},
      {"resnet152", {"resnet152-multi"}},
      {"davit_large", {"davit_large-multi"}},
      {"_accelerate_opt", {"opt-1_3b", "opt-6_7b"}, {"batch_size", "model_name"}},
      {"opt-1_3b", {"opt-1_3b-multinode"}, {"batch_size"}},
      {"opt-6_7b", {"opt-6_7b-multinode"}, {"batch_size"}}};
  return all;
}

}  // namespace

std::vector<Ancestor> ancestors_of(const std::string& key) {
  std::vector<Ancestor> ancestors;
  for (Ancestor step{.name = key, .overruled = {}}; step.name != "_defaults";) {
    const auto has_it = [&](const Heirs& heirs) { return std::ranges::count(heirs.names, step.name) > 0; };
    const auto heirs = std::ranges::find_if(family(), has_it);
    step.name = heirs == family().end() ? "_defaults" : heirs->parent;
    if (heirs != family().end()) std::ranges::copy(heirs->own, std::back_inserter(step.overruled));
    ancestors.insert(ancestors.begin(), step);
  }
  return ancestors;
}

Node inherited_from(const Ancestor& ancestor, Node settings) {
  constexpr std::array set_by_each{"enabled", "weight", "plan", "num_machines"};
  const auto is_overruled = [&](const Node& member) {
    return std::ranges::count(ancestor.overruled, parameter_name_of(member.key)) > 0;
  };
  std::erase_if(settings.children, [&](const Node& member) {
    return std::ranges::count(set_by_each, member.key) > 0 || is_overruled(member);
  });
  if (Node* argv = settings.find("argv")) std::erase_if(argv->children, is_overruled);
  return settings;
}

}  // namespace gpuvet::milabench
