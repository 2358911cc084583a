#pragma once

#include <limits>
#include <memory>
#include <span>
#include <stdexcept>

#include "judge/rules/expression.hpp"

namespace gpuvet::rules {

/// The criterion has no answer for these values. Its message is the cause alone: "division by zero".
class NoAnswer : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// What one stored rule found on one node.
struct Stored {
  double count = 0;
  /// Sorted.
  std::vector<std::string_view> metrics = {};
  /// One for each metric; NaN if the node lacks it.
  std::vector<double> values = {};
};

/// A rule's `criteria`: a small part of Python, which is parsed and never executed.
class Criterion {
 public:
  struct Member {
    std::size_t stored;
    std::string metric;
  };

  /// Of a number, or with `stored` of those results. Throws InputError.
  explicit Criterion(std::string text, const std::optional<std::vector<StoredName>>& stored = std::nullopt);

  const std::string& text() const { return text_; }
  /// The metrics that it looks up by name.
  std::vector<Member> members() const;

  // Both throw NoAnswer.
  bool holds(double x) const { return x < limit_ ? holds_below_ : x > limit_ ? holds_above_ : evaluate(x, {}); }
  /// What depends on a missing value, or on the min, max or sum of none, does not hold.
  bool holds(std::span<const Stored> stored) const { return evaluate(0, stored); }

 private:
  bool evaluate(double x, std::span<const Stored> stored) const;

  std::string text_;
  std::shared_ptr<const Expression> body_;
  /// Nearly every criterion compares x with one number, and is asked millions of times. NaN for the others.
  double limit_ = std::numeric_limits<double>::quiet_NaN();
  bool holds_below_ = false;
  bool holds_above_ = false;
};

}  // namespace gpuvet::rules
