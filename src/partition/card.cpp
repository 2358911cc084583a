#include "partition/card.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/error.hpp"
#include "base/json_integer.hpp"
#include "base/text.hpp"
#include "base/units.hpp"

namespace gpuvet::partition {
namespace {

/// In a container the driver lists no process of the host, and only their memory shows. This is less than any CUDA
/// context on a large card.
constexpr std::uint64_t hidden_user_bytes = 400 * mib;
/// An allowance for what the driver keeps in each idle slice.
constexpr std::uint64_t idle_slice_bytes = 128 * mib;

/// Whether `name` is `uuid` or its start, in either case.
bool names_uuid(const std::string& name, const std::string& uuid) {
  return !trim(name).empty() && lower_case(uuid).starts_with(lower_case(trim(name)));
}

/// Null if none has that index or UUID. Throws InputError if several do.
template <class T>
const T* named(const std::vector<T>& all, const std::string& name, const std::string& option) {
  const auto index = parse_integer(trim(name));
  const T* found = nullptr;
  for (const T& one : all) {
    if (index ? one.index != *index : !names_uuid(name, one.uuid)) continue;
    if (found != nullptr) {
      throw InputError(fmt::format("{}: '{}' fits both {} and {}; give more of the UUID", option, printable(name),
                                   found->uuid, one.uuid));
    }
    found = &one;
  }
  return found;
}

template <class T>
std::string listed(const std::vector<T>& all) {
  std::vector<std::string> items;
  items.reserve(all.size());
  for (const T& one : all) items.push_back(fmt::format("{} ({})", one.index, one.name.empty() ? "unread" : one.name));
  return join(items, ", ");
}

const Card* only_card(const Cards& cards, const std::string& option) {
  if (cards.all.size() == 1 && cards.problem.empty()) return &cards.all.front();
  std::vector<const Card*> ours;
  for (const Card& card : cards.all) {
    if (!card.withheld || !std::ranges::all_of(card.slices, &Slice::withheld)) ours.push_back(&card);
  }
  if (ours.size() == 1 && cards.problem.empty()) return ours.front();
  if (ours.size() < 2 && !cards.problem.empty()) return nullptr;
  throw InputError(fmt::format("name a GPU with {}; this machine has {}", option, listed(cards.all)));
}

void require_mig(const Card& card) {
  if (card.has_mig) return;
  throw MigError(fmt::format("{} ({}) has no MIG; SM partitions and MPS can share it, as in gpuvet partition sweep",
                             card.label(), card.name));
}

Profile profile_from_json(const Json& object) {
  return {.id = integer_at<int>(object, "id"),
          .name = object.at("name"),
          .compute_slices = integer_at<int>(object, "compute_slices"),
          .size = optional_integer<int>(object, "size").value_or(0),
          .starts = integers_named<int>("starts", field_or(object, "starts", Json::array())),
          .max_count = integer_at<int>(object, "max_count"),
          .sm_count = integer_at<int>(object, "sm_count"),
          .memory_bytes = integer_at<std::uint64_t>(object, "memory_bytes"),
          .flow_engines = integer_at<int>(object, "flow_engines")};
}

Slice slice_from_json(const Json& object) {
  Slice slice{.index = integer_at<int>(object, "index"),
              .uuid = object.at("uuid"),
              .name = object.at("name"),
              .sm_count = optional_integer<int>(object, "sm_count"),
              .memory_bytes = optional_integer<std::uint64_t>(object, "memory_bytes"),
              .gpu_instance_id = optional_integer<int>(object, "gpu_instance_id"),
              .compute_instance_id = optional_integer<int>(object, "compute_instance_id"),
              .instance_start = optional_integer<int>(object, "instance_start"),
              .withheld = object.at("withheld")};
  if (const Json& part = object.at("compute_instance"); !part.is_null()) slice.part = part_from_json(part);
  return slice;
}

}  // namespace

std::string Card::label() const { return fmt::format("GPU {}", index); }

const Card& find_card(const Cards& cards, const std::optional<std::string>& name, const std::string& option) {
  if (cards.all.empty()) {
    const std::string reason = !cards.has_driver ? "no NVIDIA driver is installed" : cards.problem;
    throw MigError("there is no GPU: " + (reason.empty() ? "the driver shows none" : reason));
  }
  const Card* card = name ? named(cards.all, *name, option) : only_card(cards, option);
  if (card == nullptr && !cards.problem.empty()) throw MigError("not every GPU could be read: " + cards.problem);
  if (card == nullptr) {
    throw InputError(fmt::format("{}: no GPU has the index or UUID '{}'; this machine has {}", option,
                                 printable(name.value_or("")), listed(cards.all)));
  }
  if (!card->problem.empty()) {
    throw MigError(fmt::format("{} cannot be read: {}; see gpuvet node health", card->label(), card->problem));
  }
  return *card;
}

const Card& card_of_slice(const Cards& cards, const std::string& name, const std::string& slice_option,
                          const std::string& gpu_option) {
  const bool is_index = parse_integer(trim(name)).has_value();
  std::vector<const Card*> found;
  for (const Card& card : cards.all) {
    const auto fits = [&](const Slice& slice) { return is_index ? !slice.withheld : names_uuid(name, slice.uuid); };
    if (std::ranges::any_of(card.slices, fits)) found.push_back(&card);
  }
  if (found.size() == 1 && (!is_index || cards.problem.empty())) return *found.front();
  if (found.size() > 1) {
    throw InputError(fmt::format("{}: '{}' could be on {} or {}; add {}, or give the slice's whole UUID", slice_option,
                                 printable(name), found[0]->label(), found[1]->label(), gpu_option));
  }
  if (cards.all.size() < 2 || !cards.problem.empty()) return find_card(cards, std::nullopt, gpu_option);
  throw InputError(fmt::format("{}: no GPU has a MIG slice '{}' that is ours; see gpuvet partition list", slice_option,
                               printable(name)));
}

const Slice& find_slice(const Card& card, const std::string& name, const std::string& option) {
  if (const Slice* slice = named(card.slices, name, option)) return *slice;
  const std::string present = !card.enabled         ? "MIG is off there"
                              : card.slices.empty() ? "it has none"
                                                    : "it has " + listed(card.slices);
  throw InputError(fmt::format("{}: {} has no MIG slice with the index or UUID '{}'; {}", option, card.label(),
                               printable(name), present));
}

const std::vector<Profile>& profiles_of(const Card& card) {
  require_mig(card);
  if (!card.profiles.empty()) return card.profiles;
  if (card.enabled)
    throw MigError(fmt::format("the MIG profiles of {} cannot be read: {}", card.label(), card.layout_problem));
  throw MigError(
      fmt::format("the driver does not tell the MIG profiles of {} ({}) while MIG is off; turn it on with: gpuvet "
                  "partition create --gpu {} --mode-only --yes",
                  card.label(), card.name, card.index));
}

const Layout& layout_of(const Card& card) {
  require_mig(card);
  if (card.withheld) {
    throw MigError(
        fmt::format("{} is not ours to change, since CUDA_VISIBLE_DEVICES does not grant all of it", card.label()));
  }
  if (!card.layout)
    throw MigError(fmt::format("the MIG layout of {} cannot be read: {}", card.label(), card.layout_problem));
  return *card.layout;
}

std::string use_of(const Card& card) {
  std::vector<std::string> users;
  users.reserve(card.processes.size());
  for (const GpuProcess& process : card.processes) {
    users.push_back(
        fmt::format("{} (pid {})", process.name.empty() ? "a process" : printable(process.name), process.pid));
  }
  if (!users.empty()) return fmt::format("{} {} using it", join(users, ", "), users.size() == 1 ? "is" : "are");
  if (card.used_memory_bytes <= hidden_user_bytes + card.slices.size() * idle_slice_bytes) return {};
  return fmt::format("a process hidden from us holds {} MiB of it", card.used_memory_bytes.value_or(0) / mib);
}

void require_changeable(const Card& card) {
  layout_of(card);
  if (const std::string use = use_of(card); !use.empty()) {
    throw MigError(fmt::format("{} is in use: {}; stop that work first", card.label(), use));
  }
  if (card.pending_enabled != card.enabled) {
    throw MigError(fmt::format(
        "{} will turn MIG {} at its next reset; reset it or reboot first, or cancel that with: nvidia-smi -i "
        "{} -mig {}",
        card.label(), card.pending_enabled ? "on" : "off", card.index, card.enabled ? 1 : 0));
  }
}

std::vector<Slice> slices_in_order(const Card& card, const Layout& layout) {
  std::vector<Slice> left = card.slices;
  std::vector<Slice> ordered;
  for (const Instance& instance : layout.instances) {
    for (const Part& part : instance.parts) {
      const auto found = std::ranges::find_if(left, [&](const Slice& slice) {
        return slice.instance_start == instance.start && slice.part &&
               slice.part->compute_slices == part.compute_slices;
      });
      if (found == left.end()) continue;
      ordered.push_back(*found);
      left.erase(found);
    }
  }
  return ordered;
}

Json to_json(const Profile& profile) {
  const bool is_placed = !profile.starts.empty();
  return {{"id", profile.id},
          {"name", profile.name},
          {"compute_slices", profile.compute_slices},
          {"size", is_placed ? Json(profile.size) : Json()},
          {"starts", is_placed ? Json(profile.starts) : Json()},
          {"max_count", profile.max_count},
          {"sm_count", profile.sm_count},
          {"memory_bytes", profile.memory_bytes},
          {"flow_engines", profile.flow_engines}};
}

Json to_json(const Slice& slice) {
  return {{"index", slice.index},
          {"uuid", slice.uuid},
          {"name", slice.name},
          {"sm_count", json_or_null(slice.sm_count)},
          {"memory_bytes", json_or_null(slice.memory_bytes)},
          {"gpu_instance_id", json_or_null(slice.gpu_instance_id)},
          {"compute_instance_id", json_or_null(slice.compute_instance_id)},
          {"instance_start", json_or_null(slice.instance_start)},
          {"compute_instance", slice.part ? to_json(*slice.part) : Json()},
          {"withheld", slice.withheld}};
}

Json to_json(const Card& card) {
  const auto each = [](const auto& items) {
    Json list = Json::array();
    for (const auto& item : items) list.push_back(to_json(item));
    return list;
  };
  const auto if_read = [&](bool value) { return card.problem.empty() ? Json(value) : Json(); };
  return {{"index", card.index},
          {"uuid", text_or_null(card.uuid)},
          {"name", text_or_null(card.name)},
          {"compute_capability", json_or_null(card.compute_capability)},
          {"sm_count", json_or_null(card.sm_count)},
          {"memory_bytes", json_or_null(card.memory_bytes)},
          {"problem", text_or_null(card.problem)},
          {"withheld", card.withheld},
          {"has_mig", if_read(card.has_mig)},
          {"enabled", if_read(card.enabled)},
          {"pending_enabled", if_read(card.pending_enabled)},
          {"profiles", each(card.profiles)},
          {"profiles_are_read", card.profiles_are_read},
          {"placements_are_read", card.placements_are_read},
          {"slices", each(card.slices)},
          {"layout", card.layout ? to_json(*card.layout) : Json()},
          {"layout_problem", text_or_null(card.layout_problem)},
          {"processes", each(card.processes)},
          {"used_memory_bytes", json_or_null(card.used_memory_bytes)}};
}

Card card_from_json(const Json& document) {
  try {
    Card card{.index = integer_at<int>(document, "index"),
              .uuid = field_or<std::string>(document, "uuid"),
              .name = field_or<std::string>(document, "name"),
              .compute_capability = optional_integer<int>(document, "compute_capability"),
              .sm_count = optional_integer<int>(document, "sm_count"),
              .memory_bytes = optional_integer<std::uint64_t>(document, "memory_bytes"),
              .problem = field_or<std::string>(document, "problem"),
              .withheld = document.at("withheld"),
              .has_mig = field_or<bool>(document, "has_mig"),
              .enabled = field_or<bool>(document, "enabled"),
              .pending_enabled = field_or<bool>(document, "pending_enabled"),
              .profiles_are_read = document.at("profiles_are_read"),
              .placements_are_read = document.at("placements_are_read"),
              .layout_problem = field_or<std::string>(document, "layout_problem"),
              .used_memory_bytes = optional_integer<std::uint64_t>(document, "used_memory_bytes")};
    for (const Json& profile : document.at("profiles")) card.profiles.push_back(profile_from_json(profile));
    for (const Json& slice : document.at("slices")) card.slices.push_back(slice_from_json(slice));
    for (const Json& process : document.at("processes")) card.processes.push_back(gpu_process_from_json(process));
    if (const Json& layout = document.at("layout"); !layout.is_null()) card.layout = layout_from_json(layout);
    return card;
  } catch (const Json::exception& error) {
    throw InputError(error.what());
  }
}

}  // namespace gpuvet::partition
