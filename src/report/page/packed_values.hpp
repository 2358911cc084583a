#pragma once

#include <string>

#include "base/json.hpp"
#include "results/fleet.hpp"

namespace gpuvet::page {

/// A fleet's values to four significant digits, in three letters each, so that the page can read any one of them
/// without parsing the rest. assets/values.js reads them.
///
/// A letter is a digit in base 64, from '?' to '~'. The code 0 is a value among `others`, and 1 is zero. From 2 on the
/// codes count through 1000 to 9999 times each power of ten from 10^-15.
struct PackedValues {
  /// Metric after metric, the values of the nodes that have it. A fleet of mixed hardware lacks many.
  std::string letters;
  /// `masks`: the different sets of nodes, six to a letter from its lowest bit. `metrics`: for each, the place of its
  /// first value and its mask. `others`: the negative, huge, tiny and infinite values, as text, by their places.
  Json index;
};

PackedValues pack_values(const results::Fleet& fleet);

}  // namespace gpuvet::page
