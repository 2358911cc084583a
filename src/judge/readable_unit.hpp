#pragma once

#include <string>

namespace gpuvet::judge {

/// A unit for people. SuperBench's make some figures too long or too small to take in.
struct ReadableUnit {
  double scale;
  std::string name;

  /// Takes a value in the figure's own unit, and gives the number alone.
  std::string number(double value) const;
  /// As `number`, with the unit: "815.0 TFLOPS".
  std::string amount(double value) const;
};

/// The one to show `value` in, and whatever it is compared with.
ReadableUnit readable_unit(const std::string& unit, double value);

}  // namespace gpuvet::judge
