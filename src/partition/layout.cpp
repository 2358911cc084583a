#include "partition/layout.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/error.hpp"
#include "base/json_integer.hpp"
#include "base/text.hpp"
#include "partition/profiles.hpp"

namespace gpuvet::partition {
namespace {

using Kind = Step::Kind;

const Instance* twin_in(const Layout& layout, const Instance& instance) {
  const auto found = std::ranges::find_if(layout.instances, [&](const Instance& other) {
    return other.profile_id == instance.profile_id && other.start == instance.start;
  });
  return found == layout.instances.end() ? nullptr : &*found;
}

struct Difference {
  std::vector<Part> surplus;
  /// In the order to make them.
  std::vector<Part> missing;
};

Difference difference(std::vector<Part> present, std::vector<Part> wanted) {
  // Those that must have a certain start choose first.
  std::ranges::stable_sort(wanted, std::greater{},
                           [](const Part& part) { return std::pair(part.start.has_value(), part.compute_slices); });
  const auto agree = [](std::optional<int> a, std::optional<int> b) { return !a || !b || a == b; };
  Difference result{.surplus = std::move(present)};
  for (const Part& part : wanted) {
    const auto found = std::ranges::find_if(result.surplus, [&](const Part& other) {
      return other.compute_slices == part.compute_slices && agree(other.profile_id, part.profile_id) &&
             agree(other.start, part.start);
    });
    if (found == result.surplus.end()) {
      result.missing.push_back(part);
    } else {
      result.surplus.erase(found);
    }
  }
  return result;
}

bool is_filled_by_one(const Instance& instance) {
  return instance.parts.size() == 1 &&
         slice_name(instance.profile, instance.parts[0].compute_slices) == instance.profile;
}

std::optional<int> small_number(const Json& object, const char* key, int least) {
  constexpr int most = 1024;
  const Json value = object.contains(key) ? object[key] : Json();
  if (value.is_null()) return std::nullopt;
  const auto number = value.is_number_integer() ? as_integer<int>(value) : std::nullopt;
  if (!number || *number < least || *number > most) {
    throw InputError(fmt::format("'{}' is not a whole number from {} to {}", key, least, most));
  }
  return number;
}

int required_number(const Json& object, const char* key, int least) {
  const auto value = small_number(object, key, least);
  if (!value) throw InputError(fmt::format("'{}' is missing", key));
  return *value;
}

}  // namespace

std::vector<Step> steps_between(const Layout& from, const Layout& to) {
  std::vector<Step> steps;
  for (const Instance& instance : from.instances) {
    const Instance* kept = twin_in(to, instance);
    for (const Part& part : kept != nullptr ? difference(instance.parts, kept->parts).surplus : instance.parts) {
      steps.push_back({Kind::destroy_part, instance, part});
    }
    if (kept == nullptr) steps.push_back({Kind::destroy_instance, instance});
  }
  if (from.enabled != to.enabled) steps.push_back({to.enabled ? Kind::enable : Kind::disable});

  std::vector<Instance> wanted = to.instances;
  std::ranges::stable_sort(wanted, std::greater{}, &Instance::size);
  for (const Instance& instance : wanted) {
    const Instance* kept = twin_in(from, instance);
    if (kept == nullptr) steps.push_back({Kind::create_instance, instance});
    for (const Part& part : difference(kept != nullptr ? kept->parts : std::vector<Part>{}, instance.parts).missing) {
      steps.push_back({Kind::create_part, instance, part});
    }
  }
  return steps;
}

std::string describe_place(const Instance& instance) {
  if (instance.size == 1) return fmt::format("memory slice {}", instance.start);
  return fmt::format("memory slices {}-{}", instance.start, instance.start + instance.size - 1);
}

std::string describe(const Step& step) {
  if (step.kind == Kind::enable) return "turn MIG on";
  if (step.kind == Kind::disable) return "turn MIG off";
  const bool creates = step.kind == Kind::create_instance || step.kind == Kind::create_part;
  const bool is_part = step.kind == Kind::create_part || step.kind == Kind::destroy_part;
  return fmt::format("{} the {} instance {} on {}", creates ? "create" : "destroy", is_part ? "compute" : "GPU",
                     is_part ? slice_name(step.instance.profile, step.part.compute_slices) : step.instance.profile,
                     describe_place(step.instance));
}

std::string describe(const Layout& layout) {
  if (!layout.enabled) return "MIG off";
  if (layout.instances.empty()) return "MIG on, with no instance";
  std::vector<Request> slices;
  std::string empty;
  for (const Instance& instance : layout.instances) {
    if (instance.parts.empty()) empty += fmt::format(" (empty {})", instance.profile);
    for (const Part& part : instance.parts) slices.push_back({{.name = instance.profile}, part.compute_slices});
  }
  return "MIG on, with " + std::string(trim(spell(slices) + empty));
}

std::vector<std::string> plan_lines(const Layout& from, const Layout& to) {
  std::vector<std::string> lines;
  for (const Step& step : steps_between(from, to)) {
    const bool creates = step.kind == Kind::create_instance || step.kind == Kind::create_part;
    if (!is_filled_by_one(step.instance) || twin_in(creates ? from : to, step.instance) != nullptr) {
      lines.push_back(describe(step));
    } else if (step.kind == Kind::create_instance || step.kind == Kind::destroy_instance) {
      lines.push_back(fmt::format("{} {} on {}", creates ? "create" : "destroy", step.instance.profile,
                                  describe_place(step.instance)));
    }
  }
  return lines;
}

Json to_json(const Part& part) {
  return {{"compute_slices", part.compute_slices},
          {"profile_id", json_or_null(part.profile_id)},
          {"start", json_or_null(part.start)}};
}

Part part_from_json(const Json& object) {
  return {required_number(object, "compute_slices", 1), small_number(object, "profile_id", 0),
          small_number(object, "start", 0)};
}

Json to_json(const Layout& layout) {
  Json instances = Json::array();
  for (const Instance& instance : layout.instances) {
    Json parts = Json::array();
    for (const Part& part : instance.parts) parts.push_back(to_json(part));
    instances.push_back({{"profile", instance.profile},
                         {"profile_id", instance.profile_id},
                         {"start", instance.start},
                         {"size", instance.size},
                         {"compute_instances", parts}});
  }
  return {{"enabled", layout.enabled}, {"instances", instances}};
}

Layout layout_from_json(const Json& document) {
  try {
    Layout layout{.enabled = document.at("enabled")};
    for (const Json& object : document.at("instances").get_ref<const Json::array_t&>()) {
      Instance& instance =
          layout.instances.emplace_back(Instance{.profile = object.at("profile"),
                                                 .profile_id = required_number(object, "profile_id", 0),
                                                 .start = required_number(object, "start", 0),
                                                 .size = required_number(object, "size", 1)});
      for (const Json& part : object.at("compute_instances").get_ref<const Json::array_t&>()) {
        instance.parts.push_back(part_from_json(part));
      }
    }
    if (!layout.enabled && !layout.instances.empty()) throw InputError("it has instances with MIG off");
    return layout;
  } catch (const Json::exception& error) {
    throw InputError(error.what());
  }
}

}  // namespace gpuvet::partition
