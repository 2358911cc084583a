#include "machine/grant.hpp"

#include <algorithm>
#include <string_view>
#include <utility>

#include "machine/visibility.hpp"

namespace gpuvet::machine {
namespace {

bool is_slice(const Gpu& gpu) { return gpu.uuid.starts_with("MIG-"); }

/// CUDA's UUIDs have no prefix of their own, so the one we gave them is not compared.
bool same_uuid(std::string_view a, std::string_view b) {
  constexpr std::size_t prefix = 4;
  return a.size() > prefix && b.size() > prefix && a.substr(prefix) == b.substr(prefix);
}

/// Where NVML has a device of CUDA's. The card is null if NVML lacks it.
Choice find_in_nvml(const Gpu& gpu, const std::vector<NvmlDevice>& devices) {
  for (const NvmlDevice& card : devices) {
    if (same_uuid(card.gpu.uuid, gpu.uuid) || same_uuid(card.gpu.uuid, gpu.parent_uuid)) {
      const auto slice = std::ranges::find(card.slices, gpu.uuid, &Gpu::uuid);
      return {.card = &card, .slice = slice == card.slices.end() ? nullptr : &*slice};
    }
    for (const Gpu& slice : card.slices) {
      if (same_uuid(slice.uuid, gpu.uuid)) return {.card = &card, .slice = &slice};
    }
  }
  for (const NvmlDevice& card : devices) {
    if (!gpu.pci_address.empty() && card.gpu.pci_address == gpu.pci_address) return {.card = &card};
  }
  return {};
}

/// CUDA knows best what a job gets, and NVML knows the card's real top clocks.
Gpu merge(const Gpu& cuda, const Choice& nvml) {
  if (nvml.card == nullptr) return cuda;
  Gpu gpu = nvml.slice != nullptr ? *nvml.slice : nvml.card->gpu;
  if (nvml.slice == nullptr) {
    if (is_slice(cuda)) gpu = as_slice_of(gpu);
    gpu.uuid = cuda.uuid;
  }
  if (gpu.name.empty()) gpu.name = cuda.name;
  if (gpu.pci_address.empty()) gpu.pci_address = cuda.pci_address;
  if (cuda.sm_count) gpu.sm_count = cuda.sm_count;
  if (cuda.memory_bus_bits && (is_slice(gpu) || !gpu.memory_bus_bits)) gpu.memory_bus_bits = cuda.memory_bus_bits;
  if (!gpu.compute_capability) gpu.compute_capability = cuda.compute_capability;
  if (!gpu.max_sm_clock_mhz) gpu.max_sm_clock_mhz = cuda.max_sm_clock_mhz;
  if (!gpu.max_memory_clock_mhz) gpu.max_memory_clock_mhz = cuda.max_memory_clock_mhz;
  if (!gpu.memory_bytes) gpu.memory_bytes = cuda.memory_bytes;
  if (!gpu.ecc_enabled.has_value()) gpu.ecc_enabled = cuda.ecc_enabled;
  return gpu;
}

struct Offer {
  Gpu gpu;
  Choice source;
  bool compute_prohibited = false;
};

std::vector<Offer> offers_of_cuda(const Evidence& evidence) {
  std::vector<Offer> offers;
  for (const CudaDevice& device : evidence.cuda.devices) {
    const Choice source = find_in_nvml(device.gpu, evidence.nvml);
    offers.push_back({merge(device.gpu, source), source, device.compute_prohibited});
  }
  return offers;
}

bool covers(const std::vector<Offer>& offers, const Choice& choice) {
  return std::ranges::any_of(offers, [&](const Offer& offer) {
    return offer.source.card == choice.card && (choice.slice == nullptr || offer.source.slice == choice.slice);
  });
}

/// The selection, with a card in MIG mode standing for all its slices, and with what CUDA adds.
std::vector<Offer> offers_of_nvml(const Selection& selection, const std::vector<Offer>& of_cuda) {
  std::vector<Offer> offers;
  const auto add = [&](const Gpu& gpu, const Choice& source) {
    if (covers(offers, source)) return;
    const auto known = std::ranges::find_if(of_cuda, [&](const Offer& offer) { return offer.source == source; });
    offers.push_back(known != of_cuda.end() ? *known : Offer{gpu, source});
  };
  for (const Choice& choice : selection.choices) {
    if (!choice.card->mig_enabled) add(choice.card->gpu, choice);
    for (const Gpu& slice : choice.card->slices) {
      if (choice.slice == nullptr || choice.slice == &slice) add(slice, {.card = choice.card, .slice = &slice});
    }
  }
  for (const Offer& offer : of_cuda) {
    const auto same = [&](const Offer& other) { return other.gpu.uuid == offer.gpu.uuid; };
    if (std::ranges::none_of(offers, same)) offers.push_back(offer);
  }
  return offers;
}

/// CUDA shows a process one slice and no whole GPU beside it. Each job is given a single UUID, so jobs reach them all.
bool mig_hides_some(const Evidence& evidence, const Selection& selection, const std::vector<Offer>& of_cuda) {
  if (evidence.visible_devices && selection.choices.size() < 2) return false;
  if (std::ranges::any_of(of_cuda, [](const Offer& offer) { return is_slice(offer.gpu); })) return true;
  return of_cuda.size() < selection.choices.size() &&
         std::ranges::any_of(selection.choices, [](const Choice& choice) { return choice.card->mig_enabled; });
}

AbsentGpu fault(GpuState state, const Gpu& gpu, std::string detail) {
  return {.state = state, .pci_address = gpu.pci_address, .uuid = gpu.uuid, .detail = std::move(detail)};
}

/// `limit` is how many are really missing: where CUDA's order is not NVML's, an index only names another GPU.
std::vector<AbsentGpu> selected_but_missing(const Selection& selection, const std::vector<Offer>& offers,
                                            std::size_t limit) {
  std::vector<AbsentGpu> missing;
  for (const Choice& choice : selection.choices) {
    if (missing.size() == limit) break;
    if (covers(offers, choice)) continue;
    if (choice.card->mig_enabled && choice.card->slices.empty()) {
      missing.push_back(fault(GpuState::unusable, choice.card->gpu, "MIG is on, and it has no slice that we may use"));
    } else {
      missing.push_back(fault(GpuState::lost, choice.card->gpu, "NVML lists it, but CUDA does not"));
    }
  }
  return missing;
}

}  // namespace

Grant granted_gpus(const Evidence& evidence) {
  const Selection selection = select_visible(evidence.visible_devices, evidence.nvml);
  std::vector<Offer> offers = offers_of_cuda(evidence);
  std::size_t missing = selection.choices.size();
  if (offers.empty() || mig_hides_some(evidence, selection, offers)) {
    offers = offers_of_nvml(selection, offers);
  } else {
    missing -= std::min(missing, offers.size());
    // CUDA stops at the first UUID that it does not know, and the GPUs named after that one are not to blame.
    if (selection.by_uuid) missing = std::min<std::size_t>(missing, 1);
  }

  Grant grant{.faulty = selected_but_missing(selection, offers, missing)};
  for (auto& [gpu, source, compute_prohibited] : offers) {
    if (source.card != nullptr && source.card->answer == NvmlDevice::Answer::lost) continue;
    if (compute_prohibited || (source.card != nullptr && source.card->compute_prohibited)) {
      grant.faulty.push_back(fault(GpuState::unusable, gpu, "its compute mode is 'prohibited'"));
      continue;
    }
    if (const BusGpu* on_bus = evidence.bus.find(gpu.pci_address)) {
      if (on_bus->card_link.generation) gpu.card_link.generation = on_bus->card_link.generation;
      gpu.card_link.width = on_bus->card_link.width;
      gpu.upstream_link = on_bus->upstream_link;
      gpu.numa_node = on_bus->numa_node;
    }
    grant.gpus.push_back(gpu);
  }
  return grant;
}

}  // namespace gpuvet::machine
