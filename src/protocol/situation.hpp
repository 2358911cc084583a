#pragma once

#include <string>
#include <vector>

#include "base/json.hpp"

namespace gpuvet {

/// What a judge must know of a problem beyond its return code, so that its message may have any words.
struct Situation {
  enum class Kind {
    other,
    waited,           ///< A joined rank gave up on others.
    behind,           ///< A joined rank is itself stuck before a step that the others have reached.
    batch_too_large,  ///< Memory ran out, and a smaller batch was found to fit.
  };
  Kind kind = Kind::other;
  /// Of the ranks that it waited for, as far as it knows them.
  std::vector<std::string> nodes = {};

  bool operator==(const Situation&) const = default;
};

/// Adds its fields to a `problem` event. Kind::other has none.
void add_situation(Json& event, const Situation& situation);

/// Of a `problem` event, which in the run folders of earlier releases has it only in the words of its message.
Situation situation_in(const Json& event);

}  // namespace gpuvet
