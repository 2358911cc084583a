// A CUDA driver of the version VERSION, with no GPU. A run-time that is too new for it gives up before it asks for one.

#include <string.h>

enum { success = 0, no_device = 100, not_found = 500 };

int cuDriverGetVersion(int* version) {
  *version = VERSION;
  return success;
}

int cuInit(unsigned flags) { return no_device; }

int cuGetProcAddress_v2(const char* name, void** function, int version, unsigned long flags, int* status) {
  *function = NULL;
  if (strcmp(name, "cuDriverGetVersion") == 0) *function = cuDriverGetVersion;
  if (strcmp(name, "cuInit") == 0) *function = cuInit;
  if (strcmp(name, "cuGetProcAddress") == 0) *function = cuGetProcAddress_v2;
  return *function ? success : not_found;
}
