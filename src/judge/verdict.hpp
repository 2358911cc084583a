#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.hpp"
#include "base/json.hpp"
#include "base/stats.hpp"

namespace gpuvet::judge {

enum class Status {
  pass,
  unchecked,  ///< Not applicable or not permitted, with the reason.
  warn,
  error,  ///< Tried, and could not finish.
  fail,
};

/// Empty text and empty optionals are written as null.
struct Finding {
  Status status = Status::pass;
  /// A stable name for the kind of finding, listed in docs/check.md.
  std::string code;
  /// "<key>/<metric>", or a job's key, or "inventory".
  std::string check;
  std::string node = {};
  std::string device = {};
  std::string serial = {};
  std::string peer = {};
  std::optional<double> value = {};
  /// The worst value that passes.
  std::optional<double> expected = {};
  std::string unit = {};
  std::string message = {};
  std::string cause = {};
  std::string action = {};
  /// The part, as people name it: "GPU 3" or "host".
  std::string subject = {};
  /// What a figure is of, as people name it: "memory read". Set only on findings that belong in the table.
  std::string label = {};
  std::optional<Interval> interval = {};
  /// What the hardware could do at most.
  std::optional<double> limit = {};
  bool lower_is_better = false;
  /// See Mismatch::detail.
  Json detail = nullptr;
  /// It says only that a test was not reached before the run was cut short. Not written.
  bool follows_from_interruption = false;
};

enum class Outcome { pass, warn, incomplete, fail };

struct Verdict {
  std::vector<Finding> findings;

  /// The worst of the findings; `incomplete` if nothing at all was checked.
  Outcome outcome() const;
  ExitCode exit_code(bool strict) const;
  std::vector<Finding> worst_first() const;
};

std::string_view to_string(Status status);
std::string_view to_string(Outcome outcome);

/// verdict.json, with the worst findings first.
Json to_json(const Verdict& verdict);

}  // namespace gpuvet::judge
