#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "results/job_result.hpp"

namespace gpuvet::judge {

/// What the workers remarked, such as that a parameter has no effect: each remark once, however many jobs made it.
class JobNotes {
 public:
  void add(const std::string& node, const results::JobResult& result);
  /// A few, safe for a terminal. Those that most nodes share come first.
  std::vector<std::string> lines() const;

 private:
  struct Remark {
    std::string message;
    std::set<std::string> keys = {};
    std::set<std::string> nodes = {};
  };

  std::vector<Remark> remarks_;
  std::map<std::string, std::size_t> places_;
};

}  // namespace gpuvet::judge
