#pragma once

#include <vector>

#include "judge/outliers/table.hpp"

namespace gpuvet::judge::fleet {

/// The logarithms of a few speeds of each test, each the median over a node's GPUs, so that one bad GPU does not show.
/// NaN where there is none.
using Profile = std::vector<float>;

/// How one profile differs from another.
struct Difference {
  /// In compute or else in memory: below zero is slower.
  double level = 0;
  /// The signs of other hardware. A fault slows one kind of work by one ratio; another model changes several by
  /// several.
  int signs = 0;
  /// It is faster in some and slower in others, which no fault is.
  bool is_mixed = false;
  /// How far from one ratio for all compute it is.
  double shape = 0;
};

/// What tells one kind of node from another.
class Profiles {
 public:
  explicit Profiles(const Table& table);

  const Profile& of(std::size_t node) const { return profiles_[node]; }
  Profile centre(const Nodes& nodes) const;
  /// In compute or memory, whichever is more. NaN if they have neither in common.
  double distance(const Profile& one, const Profile& other) const;
  Difference difference(const Profile& one, const Profile& from) const;
  /// In a place of Table::tests. NaN if they have none of it in common.
  double level(const Profile& one, const Profile& from, std::size_t test) const;

 private:
  using Features = std::vector<std::size_t>;

  std::vector<Profile> profiles_;
  std::vector<Features> by_test_;
  std::map<Domain, Features> by_domain_;
};

}  // namespace gpuvet::judge::fleet
