#pragma once

#include <string>
#include <vector>

#include "judge/compare/comparison.hpp"
#include "judge/compare/side.hpp"

namespace gpuvet::compare {

/// One of each, for OLD and for NEW.
template <class T>
struct Both {
  T before = {};
  T after = {};

  T& of(bool is_new) { return is_new ? after : before; }
  const T& of(bool is_new) const { return is_new ? after : before; }
};

/// A node or a card, as both sides know it.
struct Owner {
  /// Where it is in NEW, or else where it was.
  std::string label;
  /// The owner that is its node there. A node is its own.
  std::size_t node = 0;
  /// How many rows of each side have it.
  Both<int> rows = {};
};

/// The owners of one row of a side.
struct Seat {
  std::size_t node = 0;
  /// By slot. Empty unless both sides know their cards.
  std::vector<std::size_t> cards = {};
};

struct Matching {
  /// The nodes first. The order of the rows plays no part in theirs.
  std::vector<Owner> owners = {};
  Both<std::vector<Seat>> seats = {};
  std::vector<CardMove> moves = {};
  /// The sides have no node in common, and each side's nodes stand as repeats of one.
  bool is_unpaired = false;
};

/// Nodes by name, or else by the cards in them. Cards by serial number, or else by UUID, or else by slot.
Matching match(const Both<const Side*>& sides);

}  // namespace gpuvet::compare
