#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/error.hpp"
#include "base/json.hpp"
#include "base/stats.hpp"
#include "protocol/catalogue.hpp"

/// What changed between two sets of results.
namespace gpuvet::compare {

enum class Status : std::uint8_t {
  worse,
  better,
  changed,  ///< Real, in a metric that has no better way.
  unclear,  ///< There are too few readings to tell it from noise.
  noise,
};

/// Whether a metric can fail the gate.
enum class Bearing : std::uint8_t {
  judged,
  unknown,    ///< Nothing says which way is better.
  described,  ///< It describes the run: a temperature, the memory used.
};

/// Of one metric, over all parts or on one.
struct Change {
  /// "<key>/<metric>", without run or rank. "<key>/*" is the median of a benchmark's metrics.
  std::string metric;
  /// Empty for all parts together.
  std::string part = {};
  std::string unit = {};
  Better better = Better::neither;
  Bearing bearing = Bearing::judged;
  std::optional<double> old_value = {};
  std::optional<double> new_value = {};
  /// -0.05 for a fall of 5%.
  double change = 0;
  /// 95%. None if nothing shows the noise.
  std::optional<Interval> interval = {};
  /// What the noise was taken from: "samples", "runs", "ranks", "nodes" or "siblings"; for one part, also "parts".
  std::string basis = {};
  /// The pairs of readings behind it.
  int pairs = 1;
  /// One run's standard deviation beyond its own interval.
  double allowance = 0;
  Status status = Status::noise;
  bool fails_gate = false;

  /// Positive if the change is for the worse. With no better way, its size.
  double loss() const;
};

/// What went wrong in NEW that is not a matter of degree.
struct Break {
  enum class Kind : std::uint8_t { newly_fails, gone, not_a_figure, node_gone, card_gone, still_fails, fixed, added };
  Kind kind = Kind::newly_fails;
  /// The suite's key; empty for a node or a card.
  std::string benchmark = {};
  std::vector<std::string> metrics = {};
  std::vector<std::string> parts = {};
  bool fails_gate = false;
};

/// A card that is not where it was.
struct CardMove {
  enum class Kind : std::uint8_t { moved, replaced, removed, added };
  Kind kind = Kind::moved;
  /// Serial numbers, or else UUIDs; and "<node> GPU <i>". Empty for the side that lacks it.
  std::string old_card = {};
  std::string new_card = {};
  std::string old_place = {};
  std::string new_place = {};
};

struct Difference {
  std::string setting;
  /// Empty if it is not set or not recorded.
  std::string old_value;
  std::string new_value;
  std::vector<std::string> parts = {};
};

struct Comparison {
  std::string old_name;
  std::string new_name;
  /// Every metric that both have, by name.
  std::vector<Change> metrics = {};
  /// Parts that changed unlike the rest, worst first.
  std::vector<Change> parts = {};
  std::vector<Break> breaks = {};
  std::vector<CardMove> cards = {};
  std::vector<Difference> environment = {};
  /// With any, it has not passed.
  std::vector<std::string> problems = {};
  std::vector<std::string> notes = {};

  ExitCode outcome() const;
};

/// 1 if any fails, else 3 if any is incomplete.
ExitCode outcome_of(const std::vector<Comparison>& comparisons);

std::string_view to_string(Status status);

/// The document of `result compare --json`.
Json to_json(const std::vector<Comparison>& comparisons, const std::optional<double>& limit);

}  // namespace gpuvet::compare
