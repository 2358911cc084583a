#include "judge/rules/criterion.hpp"

#include <algorithm>
#include <cmath>

namespace gpuvet::rules {
namespace {

using Op = Expression::Op;
using Relation = Expression::Relation;

struct Value {
  /// `unknown` is what a node that lacks its values gives. It spreads as SQL's NULL does.
  enum class Kind { number, boolean, unknown };
  double number = 0;
  Kind kind = Kind::number;

  bool is_unknown() const { return kind == Kind::unknown; }
  bool is_true() const { return number != 0; }
};

constexpr Value unknown{0, Value::Kind::unknown};

Value boolean(bool value) { return {value ? 1.0 : 0.0, Value::Kind::boolean}; }

bool related(Relation relation, double a, double b) {
  switch (relation) {
    case Relation::less:
      return a < b;
    case Relation::less_equal:
      return a <= b;
    case Relation::greater:
      return a > b;
    case Relation::greater_equal:
      return a >= b;
    case Relation::equal:
      return a == b;
    case Relation::not_equal:
      break;
  }
  return a != b;
}

double power(double base, double exponent) {
  const double result = std::pow(base, exponent);
  if (std::isfinite(result) || !std::isfinite(base) || !std::isfinite(exponent)) return result;
  if (base == 0) throw NoAnswer("division by zero");
  throw NoAnswer(std::isnan(result) ? "a root of a negative number" : "a power is too large");
}

/// In Python the remainder has the sign of the divisor, and the quotient is the one that goes with it.
double divide(Op op, double a, double b) {
  if (b == 0) throw NoAnswer("division by zero");
  if (op == Op::divide) return a / b;
  const double remainder = std::fmod(a, b);
  const bool wraps = remainder != 0 && (remainder < 0) != (b < 0);
  if (op == Op::modulo) return wraps ? remainder + b : remainder;
  const double quotient = ((a - remainder) / b) - (wraps ? 1 : 0);
  return std::floor(quotient) + (quotient - std::floor(quotient) > 0.5 ? 1 : 0);
}

class Evaluation {
 public:
  Evaluation(double x, std::span<const Stored> stored) : x_(x), stored_(stored) {}

  Value of(const Expression& e) const {
    switch (e.op) {
      case Op::constant:
        return e.type == Expression::Type::boolean ? boolean(e.number != 0) : Value{e.number};
      case Op::argument:
        return {x_};
      case Op::count:
        return {stored_[e.stored].count};
      case Op::member:
        return member(stored_[e.stored], e.key);
      case Op::len:
        return {static_cast<double>(items(e.operands[0]).size())};
      case Op::sum:
      case Op::min:
      case Op::max:
        return fold(e);
      case Op::logical_and:
      case Op::logical_or:
        return logical(e);
      case Op::compare:
        return compare(e);
      default:
        break;
    }
    const Value first = of(e.operands[0]);
    if (first.is_unknown()) return unknown;
    if (e.op == Op::choose) return of(e.operands[first.is_true() ? 1 : 2]);
    if (e.operands.size() == 1) return unary(e.op, first);
    const Value second = of(e.operands[1]);
    return second.is_unknown() ? unknown : Value{binary(e.op, first.number, second.number)};
  }

 private:
  static Value unary(Op op, Value operand) {
    if (op == Op::logical_not || op == Op::to_bool) return boolean(operand.is_true() == (op == Op::to_bool));
    if (op == Op::abs) return {std::abs(operand.number)};
    return {op == Op::negate ? -operand.number : operand.number};
  }

  static double binary(Op op, double a, double b) {
    if (op == Op::add) return a + b;
    if (op == Op::subtract) return a - b;
    if (op == Op::multiply) return a * b;
    return op == Op::power ? power(a, b) : divide(op, a, b);
  }

  static Value member(const Stored& stored, std::string_view metric) {
    const auto found = std::ranges::lower_bound(stored.metrics, metric);
    if (found == stored.metrics.end() || *found != metric) return unknown;
    const double value = stored.values[static_cast<std::size_t>(found - stored.metrics.begin())];
    return std::isnan(value) ? unknown : Value{value};
  }

  std::vector<Value> items(const Expression& collection) const {
    std::vector<Value> values;
    if (collection.op == Op::all_stored) {
      for (const Stored& one : stored_) values.push_back({one.count});
      return values;
    }
    for (const double value : stored_[collection.stored].values) {
      if (!std::isnan(value)) values.push_back({value});
    }
    return values;
  }

  Value fold(const Expression& e) const {
    std::vector<Value> values;
    if (e.operands.size() == 1) {
      values = items(e.operands[0]);
    } else {
      for (const Expression& operand : e.operands) values.push_back(of(operand));
    }
    if (values.empty() || std::ranges::any_of(values, &Value::is_unknown)) return unknown;
    Value result = values.front();
    for (const Value& value : std::span(values).subspan(1)) {
      if (e.op == Op::sum) {
        result.number += value.number;
      } else if (e.op == Op::min ? value.number < result.number : value.number > result.number) {
        result = value;
      }
    }
    return result;
  }

  Value logical(const Expression& e) const {
    const auto decides = [&](Value value) {
      return !value.is_unknown() && value.is_true() == (e.op == Op::logical_or);
    };
    const Value left = of(e.operands[0]);
    if (decides(left)) return left;
    const Value right = of(e.operands[1]);
    return left.is_unknown() && !decides(right) ? unknown : right;
  }

  Value compare(const Expression& e) const {
    Value left = of(e.operands[0]);
    for (std::size_t i = 0; i < e.relations.size(); ++i) {
      const Value right = of(e.operands[i + 1]);
      if (left.is_unknown() || right.is_unknown()) return unknown;
      if (!related(e.relations[i], left.number, right.number)) return boolean(false);
      left = right;
    }
    return boolean(true);
  }

  double x_;
  std::span<const Stored> stored_;
};

void find_members(const Expression& expression, std::vector<Criterion::Member>& members) {
  if (expression.op == Op::member) members.push_back({expression.stored, expression.key});
  for (const Expression& operand : expression.operands) find_members(operand, members);
}

}  // namespace

Criterion::Criterion(std::string text, const std::optional<std::vector<StoredName>>& stored)
    : text_(std::move(text)), body_(std::make_shared<const Expression>(parse_criterion(text_, stored))) {
  const std::vector<Expression>& sides = body_->operands;
  if (body_->relations.size() != 1 || sides[0].op != Op::argument || sides[1].op != Op::constant) return;
  limit_ = sides[1].number;
  holds_below_ = related(body_->relations[0], 0, 1);
  holds_above_ = related(body_->relations[0], 1, 0);
}

std::vector<Criterion::Member> Criterion::members() const {
  std::vector<Member> members;
  find_members(*body_, members);
  return members;
}

bool Criterion::evaluate(double x, std::span<const Stored> stored) const {
  const Value result = Evaluation(x, stored).of(*body_);
  if (result.kind == Value::Kind::number) throw NoAnswer("it gives a number instead of True or False");
  return result.is_true();
}

}  // namespace gpuvet::rules
