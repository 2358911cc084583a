// The functions of the fake NVML that only `node info` calls. A GPU's "nvlink_peers" has a PCI address for each link;
// without it, every link leads to a switch.

#include "fake_nvml.hpp"

using namespace fake;

// NOLINTBEGIN(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)
extern "C" {

Status nvmlDeviceGetVbiosVersion(nvmlDevice_t device, char* version, unsigned size) {
  return text(__func__, device, "vbios", version, size);
}
Status nvmlDeviceGetBoardPartNumber(nvmlDevice_t device, char* number, unsigned size) {
  return text(__func__, device, "part_number", number, size);
}
Status nvmlDeviceGetModuleId(nvmlDevice_t device, unsigned* id) { return field(__func__, device, "module_id", id); }

Status nvmlDeviceGetNvLinkRemoteDeviceType(nvmlDevice_t device, unsigned /*link*/, nvmlIntNvLinkDeviceType_t* kind) {
  return on_device(__func__, device, [&](const Json& gpu) {
    *kind = gpu.contains("nvlink_peers") ? NVML_NVLINK_DEVICE_TYPE_GPU : NVML_NVLINK_DEVICE_TYPE_SWITCH;
  });
}

Status nvmlDeviceGetNvLinkRemotePciInfo_v2(nvmlDevice_t device, unsigned link, nvmlPciInfo_t* pci) {
  return on_device(__func__, device, [&](const Json& gpu) {
    copy_text("0000" + gpu.at("nvlink_peers").at(link).get<std::string>(), std::data(pci->busId), sizeof pci->busId);
  });
}

}  // extern "C"
// NOLINTEND(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)
