#pragma once

#include <sys/types.h>

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/descriptor.hpp"
#include "base/files.hpp"
#include "base/units.hpp"
#include "workers/sdk/job.hpp"

/// Finding and running the programs that benchmarks wrap.
namespace gpuvet::tools {

/// In `bin_dir` if that is given, else in $SB_MICRO_PATH/bin and then on PATH. `source` says where to get it, as in
/// "install the package perftest". Throws JobError.
fs::path find_tool(const sdk::Job& job, const std::string& name, std::string_view source);

/// What a parser throws for output that it does not know. Its message is a clause.
class UnknownOutput : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// The job's error for it.
sdk::JobError unreadable(std::string_view program, const UnknownOutput& error);

struct Invocation {
  /// The first is the program. No shell reads them.
  std::vector<std::string> arguments;
  std::map<std::string, std::string> environment = {};
  /// On top of the job's own `numa`.
  std::optional<int> numa_node = {};
  std::optional<Seconds> timeout = {};
  /// Leads each of its lines in the job's log, for programs that run side by side.
  std::string label = {};
  /// A descriptor for its standard input, which is otherwise empty.
  std::optional<int> input = {};
  /// Takes the lines of standard output, which are then not collected.
  std::function<void(std::string_view)> on_line = {};
  /// Variables of this process that it does not get.
  std::vector<std::string> withheld = {};
};

struct Outcome {
  std::string output;
  /// The end of its standard error.
  std::string errors;
  /// Empty if it exited with 0. Otherwise a sentence with its name, its ending and its last words.
  std::string failure;
  bool timed_out = false;
  /// None unless it exited by itself.
  std::optional<int> exit_status = {};

  bool says(std::string_view text) const;
  /// Throws JobError if it failed.
  void require_success(int return_code) const;
};

/// A program in a process group of its own, which ends with this object. All that it prints goes to the job's log.
class Tool {
 public:
  /// Throws JobError if it cannot be started.
  explicit Tool(Invocation invocation);
  Tool(const Tool&) = delete;
  Tool& operator=(const Tool&) = delete;
  ~Tool();

  /// Takes what it has printed, and obeys its timeout. False once it has ended. Does not block.
  bool advance();
  /// Ends it, if it still runs.
  const Outcome& finish();

 private:
  struct Stream {
    Descriptor pipe;
    LineReader reader{mib};
  };

  bool read(Stream& stream);
  void take(const Stream& stream, const std::string& line);
  bool has_exited() const;

  Invocation invocation_;
  Stream output_;
  Stream errors_;
  Clock::time_point start_ = Clock::now();
  /// Zero once it is reaped, after which the number may be another process's.
  pid_t child_ = 0;
  bool overflowed_ = false;
  Outcome outcome_;
};

/// Calls `is_done` every few milliseconds until it holds. Throws Cancelled.
void wait_until(sdk::Job& job, const std::function<bool()>& is_done);

/// To its end. Throws Cancelled.
Outcome run_tool(sdk::Job& job, Invocation invocation);

/// The entry of a comma list in the environment for this process's PROC_RANK. Throws InputError if it is too short.
std::optional<std::string> listed_for_rank(const char* variable);
/// From NUMA_NODES, which in SuperBench overrides `numa`.
std::optional<int> listed_numa_node();

/// The words of a line, between spaces and tabs.
std::vector<std::string> words_of(std::string_view line);

}  // namespace gpuvet::tools
