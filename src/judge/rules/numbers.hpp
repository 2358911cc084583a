#pragma once

#include <string>

namespace gpuvet::rules {

/// More than a double has.
inline constexpr int max_digits = 30;

/// To `digits` significant digits below 1 and to as many decimals from there on, exactly as printf does.
double rounded(double value, int digits);

/// As `rounded`, but 0 digits leave the value alone.
inline double rounded_unless_0(double value, int digits) { return digits == 0 ? value : rounded(value, digits); }

/// As Python writes a float: the shortest text that reads back exactly, such as 8.0, 1.2e-05 or nan.
std::string float_text(double value);

/// Whether it is an integer that a double holds exactly, as it does its neighbours.
bool is_whole(double value);

}  // namespace gpuvet::rules
