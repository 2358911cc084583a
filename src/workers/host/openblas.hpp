#pragma once

#include <cstddef>
#include <span>
#include <string>

namespace gpuvet::host {

/// The system's OpenBLAS. It is large and starts threads as it loads, so it is neither linked nor shipped.
class OpenBlas {
 public:
  /// Throws sdk::JobError if it is not installed. It stays loaded for the life of the process, as its threads do.
  explicit OpenBlas(const char* library = "libopenblas.so.0");

  /// Its version, build options and the kernels that it chose for this CPU.
  std::string description() const;
  /// Gives the number of threads that it will really use, which its build limits.
  int use_threads(int count) const;
  /// Solves A x = b by LU factorisation, leaving x in `b`. `a` is column-major. False if A came out singular.
  bool solve(std::span<double> a, std::span<double> b) const;

 private:
  const char* (*get_config_)() = nullptr;
  const char* (*get_corename_)() = nullptr;
  void (*set_num_threads_)(int) = nullptr;
  int (*get_num_threads_)() = nullptr;
  void (*dgetrf_)(const int* m, const int* n, double* a, const int* lda, int* pivots, int* info) = nullptr;
  void (*dgetrs_)(const char* transpose, const int* n, const int* right_sides, const double* a, const int* lda,
                  const int* pivots, double* b, const int* ldb, int* info, std::size_t transpose_length) = nullptr;
};

}  // namespace gpuvet::host
