#include "machine/driver_library.hpp"

#include <dlfcn.h>

namespace gpuvet::machine {

DriverLibrary::DriverLibrary(const std::string& soname) {
  // Kubernetes' GPU images and WSL keep the driver where the loader may not look.
  for (const char* folder : {"", "/usr/local/nvidia/lib64/", "/usr/lib/wsl/lib/"}) {
    // The driver starts threads of its own, so its code must stay mapped.
    handle_.reset(dlopen((folder + soname).c_str(), RTLD_LAZY | RTLD_LOCAL | RTLD_NODELETE));
    if (handle_) {
      problem_.clear();
      return;
    }
    const char* reason = dlerror();
    if (problem_.empty()) problem_ = reason != nullptr ? reason : soname + " cannot be loaded";
  }
}

void* DriverLibrary::find(std::initializer_list<const char*> symbols) const {
  if (!handle_) return nullptr;
  for (const char* symbol : symbols) {
    if (void* address = dlsym(handle_.get(), symbol)) return address;
  }
  return nullptr;
}

void DriverLibrary::Close::operator()(void* handle) const { dlclose(handle); }

}  // namespace gpuvet::machine
