#include "workers/host/openblas.hpp"

#include <dlfcn.h>
#include <fmt/format.h>

#include <vector>

#include "base/text.hpp"
#include "protocol/return_code.hpp"
#include "workers/sdk/job.hpp"

namespace gpuvet::host {
namespace {

[[noreturn]] void throw_missing() {
  const char* const reason = dlerror();
  throw sdk::JobError(return_code::binary_missing,
                      fmt::format("OpenBLAS cannot be loaded ({}); install it with 'apt-get install "
                                  "libopenblas0-pthread', or put the folder of a libopenblas.so.0 that includes LAPACK "
                                  "on LD_LIBRARY_PATH",
                                  reason != nullptr ? reason : "no reason given"));
}

template <class Function>
void resolve(void* library, const char* name, Function*& function) {
  function = reinterpret_cast<Function*>(dlsym(library, name));
  if (function == nullptr) throw_missing();
}

}  // namespace

OpenBlas::OpenBlas(const char* library) {
  void* const handle = dlopen(library, RTLD_NOW | RTLD_LOCAL);
  if (handle == nullptr) throw_missing();
  resolve(handle, "openblas_get_config", get_config_);
  resolve(handle, "openblas_get_corename", get_corename_);
  resolve(handle, "openblas_set_num_threads", set_num_threads_);
  resolve(handle, "openblas_get_num_threads", get_num_threads_);
  resolve(handle, "dgetrf_", dgetrf_);
  resolve(handle, "dgetrs_", dgetrs_);
}

std::string OpenBlas::description() const {
  return fmt::format("the {} kernels of {}", get_corename_(), trim(get_config_()));
}

int OpenBlas::use_threads(int count) const {
  set_num_threads_(count);
  return get_num_threads_();
}

bool OpenBlas::solve(std::span<double> a, std::span<double> b) const {
  const int order = static_cast<int>(b.size());
  const int right_sides = 1;
  std::vector<int> pivots(b.size());
  int info = 0;
  dgetrf_(&order, &order, a.data(), &order, pivots.data(), &info);
  if (info == 0) dgetrs_("N", &order, &right_sides, a.data(), &order, pivots.data(), b.data(), &order, &info, 1);
  if (info < 0) throw std::logic_error(fmt::format("LAPACK refused its argument number {}", -info));
  return info == 0;
}

}  // namespace gpuvet::host
