#pragma once

#include <string>
#include <vector>

#include "protocol/situation.hpp"

namespace gpuvet::ranks {

struct Member {
  /// Its node's name in the run, or outside a fleet its host's name.
  std::string node;
  /// In numbers: its own on the network over which the ranks met.
  std::string address;
};

/// "rank 3 on gpu07", or "ranks 0, 1 on gpu06 and rank 2 on gpu07". A long list is cut short.
std::string name_ranks(const std::vector<int>& which, const std::vector<Member>& members);

/// That of a rank which gave up on those, with the nodes that `name_ranks` names.
Situation waiting_for(const std::vector<int>& which, const std::vector<Member>& members);

}  // namespace gpuvet::ranks
