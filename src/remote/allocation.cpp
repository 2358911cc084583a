#include "remote/allocation.hpp"

#include <fmt/format.h>

#include <csignal>

#include "base/environment.hpp"
#include "base/error.hpp"
#include "base/search_path.hpp"
#include "base/text.hpp"
#include "launch/tools.hpp"
#include "remote/last_words.hpp"
#include "remote/marks.hpp"
#include "remote/session.hpp"

namespace gpuvet::remote {
namespace {

constexpr Seconds longest_answer{30};
constexpr Seconds time_to_give_back{5};
constexpr Seconds time_between_job_looks{0.01};

struct Grant {
  std::string job;
  /// With Slurm's ranges.
  std::string node_list;
};

std::vector<std::string> nodes_in(const Grant& grant, launch::Interrupts& interrupts) {
  const auto result =
      launch::run_tools({{"scontrol", "show", "hostnames", grant.node_list}}, after(longest_answer), interrupts).at(0);
  if (interrupts.signal()) return {};
  auto nodes = split(trim(result.output), '\n');
  if (!result.problem.empty() || nodes.front().empty()) {
    throw InputError(fmt::format("cannot list the nodes of Slurm's job {}: scontrol {}", printable(grant.job),
                                 result.problem.empty() ? "named none" : result.explanation()));
  }
  return nodes;
}

/// The allocation lasts as long as salloc's command, and that waits for the end of its input.
Command salloc(const std::vector<std::string>& options) {
  const auto program = find_on_path("salloc");
  if (!program) throw InputError("there is no salloc on PATH; load Slurm's module, or name the hosts with --host-list");
  // Without --no-kill, one node's failure would cancel the job on all.
  Command command{.arguments = {libexec_folder() / "gpuvet-usher", "steward", *program, "--job-name=gpuvet",
                                "--no-kill", "--no-bell"}};
  for (const std::string& option : options) {
    if (option.starts_with("--no-s")) throw InputError("with --no-shell, salloc would keep the nodes; leave it out");
    command.arguments.push_back(option);
  }
  const auto script = fmt::format(R"(echo "{}$SLURM_JOB_ID $SLURM_JOB_NODELIST"; read -r end; exit 0)", mark::prefix);
  command.arguments.insert(command.arguments.end(), {"--", "/bin/sh", "-c", script});
  return command;
}

std::vector<pollfd> streams_of(const Session& session) {
  return {{session.output(), POLLIN, 0}, {session.errors(), POLLIN, 0}};
}

}  // namespace

struct Allocation::Holder {
  Session session;
  bool is_granted = false;

  explicit Holder(const std::vector<std::string>& options) : session(salloc(options)) {}
  Holder(const Holder&) = delete;
  Holder& operator=(const Holder&) = delete;

  /// A salloc that is killed leaves the job behind, so it gets time to end by itself.
  ~Holder() {
    session.end_input();
    if (!is_granted) session.signal(SIGTERM);
    for (const auto until = after(time_to_give_back); !session.wait_status() && Clock::now() < until;) {
      auto streams = streams_of(session);
      ::poll(streams.data(), streams.size(), static_cast<int>(time_between_job_looks.count() * 1000));
      session.read_output();
      session.read_errors();
    }
    session.leave_running();
  }

  /// None after a signal.
  std::optional<Grant> await(launch::Interrupts& interrupts, const std::function<void(const std::string&)>& say) {
    LastWords words;
    while (!interrupts.signal()) {
      const auto lines = session.read_output();
      const auto status = session.wait_status();
      for (const std::string& line : session.read_errors()) {
        words.add(line);
        if (!status && line.find("error:") == std::string::npos) say(printable(line));
      }
      for (const std::string& line : lines) {
        const auto fields = split(line, ' ');
        is_granted = line.starts_with(mark::prefix) && fields.size() == 3;
        if (is_granted) return Grant{.job = fields[1], .node_list = fields[2]};
      }
      if (status) {
        throw InputError(fmt::format("Slurm granted no nodes: {}; see --slurm-options",
                                     words.ending("salloc " + describe_wait_status(*status))));
      }
      interrupts.wait(streams_of(session), after(session.output() < 0 ? time_between_job_looks : longest_answer));
    }
    return std::nullopt;
  }
};

Allocation::Allocation(const std::vector<std::string>& options, launch::Interrupts& interrupts,
                       const std::function<void(const std::string&)>& say) {
  std::optional<Grant> grant = Grant{.job = environment_variable("SLURM_JOB_ID").value_or(""),
                                     .node_list = environment_variable("SLURM_JOB_NODELIST").value_or("")};
  if (grant->job.empty()) {
    holder_ = std::make_unique<Holder>(options);
    grant = holder_->await(interrupts, say);
    if (!grant) return;
  } else if (grant->node_list.empty()) {
    // As after logging in to a node of one's job.
    const auto result = launch::run_tools({{"squeue", "--noheader", "--format=%N", "--jobs=" + grant->job}},
                                          after(longest_answer), interrupts)
                            .at(0);
    grant->node_list = trim(result.output);
  }
  if (!holder_ && !options.empty())
    say(fmt::format("inside job {}, --slurm-options is not used", printable(grant->job)));
  job_ = grant->job;
  nodes_ = nodes_in(*grant, interrupts);
}

Allocation::~Allocation() = default;

}  // namespace gpuvet::remote
