#include "judge/readable_unit.hpp"

#include "base/units.hpp"

namespace gpuvet::judge {

std::string ReadableUnit::number(double value) const { return format_figure(value * scale); }

std::string ReadableUnit::amount(double value) const { return number(value) + (name == "%" ? "" : " ") + name; }

ReadableUnit readable_unit(const std::string& unit, double value) {
  if (unit == "GFLOPS" && value >= 1e4) return {1e-3, "TFLOPS"};
  if (unit == "GIOPS") return {1e-3, "TIOPS"};
  if (unit == "MB/s") return {1e-3, "GB/s"};
  if (unit == "ms") return {1e3, "us"};
  return {1, unit};
}

}  // namespace gpuvet::judge
