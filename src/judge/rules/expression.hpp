#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace gpuvet::rules {

/// What a rule with `store: true` leaves for later ones: its count, or the values of its metrics.
struct StoredName {
  std::string rule;
  bool is_mapping = false;
};

/// A criterion's body. Names and types are settled when it is parsed, so only arithmetic can fail later.
struct Expression {
  enum class Op {
    constant,
    argument,
    // Collections, and what is taken from them.
    all_stored,
    mapping,
    count,
    member,
    // Of one operand.
    negate,
    identity,
    logical_not,
    abs,
    to_bool,
    len,
    sum,
    // Of one collection or several numbers.
    min,
    max,
    // Of two.
    add,
    subtract,
    multiply,
    divide,
    floor_divide,
    modulo,
    power,
    logical_and,
    logical_or,
    /// Operands in a chain, with one of `relations` between each two.
    compare,
    /// The condition, then the value if it holds, then the other.
    choose,
  };
  enum class Relation { less, less_equal, greater, greater_equal, equal, not_equal };
  /// `either` is a number or a boolean, depending on the values.
  enum class Type { number, boolean, either, mapping, values };

  Op op;
  Type type;
  std::vector<Expression> operands = {};
  std::vector<Relation> relations = {};
  double number = 0;
  /// Which stored result.
  std::size_t stored = 0;
  /// The metric of a `member`.
  std::string key = {};

  bool is_collection() const { return type == Type::mapping || type == Type::values; }
};

/// Parses "lambda NAME: ...". NAME is a number, or with `stored` the mapping of those results. Throws InputError.
Expression parse_criterion(std::string_view text, const std::optional<std::vector<StoredName>>& stored);

}  // namespace gpuvet::rules
