#pragma once

#include <map>
#include <set>

#include "judge/compare/shift.hpp"

namespace gpuvet::compare {

/// Gathers what failed, vanished or appeared, with one entry for each kind and benchmark.
class Breaks {
 public:
  /// It begins with the nodes and cards that are gone, and the runs' own verdicts.
  Breaks(const Both<const Side*>& sides, const Matching& matching);

  /// Gives the shifts of the parts that have one, and keeps what is wrong with the others.
  std::vector<Shift> sift(const Series& series, const std::vector<PartReadings>& parts);

  std::vector<Break> finish(bool has_gate) const;

 private:
  struct Entry {
    std::set<std::string> metrics;
    std::set<Part> parts;
    bool is_grave = false;
  };

  void add_absent_owners();
  void add_verdicts(const Both<const Side*>& sides);
  void add(Break::Kind kind, const Series* series, const Part& part, bool is_grave);
  void sift_failure(const Series& series, const PartReadings& part);
  void sift_presence(const Series& series, const PartReadings& part);

  const Matching* matching_;
  /// Nodes whose results in NEW are damaged: what is missing there may have been measured.
  std::set<std::size_t> damaged_;
  std::map<std::pair<Break::Kind, std::string>, Entry> entries_;
};

}  // namespace gpuvet::compare
