#include "remote/contained_agent.hpp"

#include <fmt/format.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <random>

#include "base/environment.hpp"
#include "base/error.hpp"
#include "base/json.hpp"
#include "base/text.hpp"
#include "remote/container.hpp"
#include "remote/marks.hpp"
#include "remote/session.hpp"

namespace gpuvet::remote {
namespace {

/// A large layer takes minutes, and the engines print nothing meanwhile.
constexpr Seconds longest_pull{3600};
constexpr Seconds longest_login{120};
constexpr Seconds longest_removal{30};
constexpr Seconds time_between_signs{0.5};
constexpr Seconds time_between_agent_looks{0.1};
/// For the agent to end by itself after its input has.
constexpr Seconds time_for_agent_to_leave{2};
constexpr int failure = static_cast<int>(ExitCode::incomplete);

void say(std::string_view word, const std::string& text = "") {
  write_all(STDOUT_FILENO, fmt::format("\n{}{} {}\n", mark::prefix, word, text), "to the controller");
}

Container ask_for_container() {
  say(mark::container);
  LineReader lines(mib);
  std::optional<std::string> line;
  while (!(line = lines.next()) && lines.fill(STDIN_FILENO) != LineReader::State::ended) {
  }
  return container_described(line.value_or(""));
}

std::string fresh_name() {
  std::random_device source;
  return fmt::format("gpuvet-{:08x}{:08x}", source(), source());
}

/// One agent's stay in a container.
struct Stay {
  Container container;
  machine::ContainerEngine engine;
  std::string name;
  launch::Interrupts& interrupts;
  /// Ends with the other process.
  Descriptor lifeline = {};

  fs::path login_folder() const {
    const fs::path runtime = environment_variable("XDG_RUNTIME_DIR").value_or("");
    return (runtime.is_absolute() && ::access(runtime.c_str(), W_OK) == 0 ? runtime : fs::temp_directory_path()) / name;
  }

  /// Sleeps for a moment, or until one of `watched` is ready. The input is the agent's, so only its end is looked for.
  bool is_called_off(std::vector<pollfd> watched) {
    std::array<pollfd, 2> ends{{{STDIN_FILENO, POLLRDHUP, 0}, {lifeline.get(), POLLIN, 0}}};
    watched.insert(watched.end(), ends.begin(), ends.end());
    interrupts.wait(watched, after(time_between_agent_looks));
    return interrupts.signal() || ::poll(ends.data(), ends.size(), 0) > 0;
  }

  void call(Command command, const std::string& input, const std::string& doing, Seconds limit) {
    command.arguments.insert(command.arguments.begin(), engine.program);
    Session session(std::move(command));
    session.write(input);
    session.end_input();
    std::string last_error;
    const auto started = Clock::now();
    for (Clock::time_point next_sign = started;;) {
      session.read_output();
      const auto status = session.wait_status();
      for (const std::string& line : session.read_errors()) {
        if (!trim(line).empty()) last_error = line;
      }
      if (status == 0) return;
      if (status) throw std::runtime_error(fmt::format("{} failed: {}", doing, last_error));
      if (since(started) > limit) throw std::runtime_error(fmt::format("{} took over {:g} s", doing, limit.count()));
      if (Clock::now() >= next_sign) {
        say(mark::busy, doing);
        next_sign = after(time_between_signs);
      }
      if (is_called_off({{session.output(), POLLIN, 0}, {session.errors(), POLLIN, 0}})) {
        throw std::runtime_error(doing + " was interrupted");
      }
    }
  }

  /// The variables with which either engine keeps its credentials there, and Docker still finds the user's daemon.
  std::map<std::string, std::string> make_login_folder() const {
    const fs::path folder = login_folder();
    if (::mkdir(folder.c_str(), 0700) != 0) throw_errno("cannot make " + folder.string());
    const fs::path own =
        environment_variable("DOCKER_CONFIG").value_or(environment_variable("HOME").value_or("") + "/.docker");
    const Json theirs = parse_json(read_if_readable(own / "config.json").value_or("")).value_or(Json::object());
    // With no entry at all, Docker would put the password into the desktop's key ring.
    Json config{{"auths", {{"none.invalid", Json::object()}}}};
    if (theirs.contains("currentContext")) {
      config["currentContext"] = theirs.at("currentContext");
    }
    fs::create_symlink(own / "contexts", folder / "contexts");
    write_by_rename(folder / "config.json", dump_json(config));
    return {{"DOCKER_CONFIG", folder}, {"REGISTRY_AUTH_FILE", folder / "config.json"}};
  }

  void forget_login() const {
    std::error_code error;
    if (!container.username.empty()) fs::remove_all(login_folder(), error);
  }

  void pull() {
    std::map<std::string, std::string> environment;
    if (!container.username.empty()) {
      environment = make_login_folder();
      const std::string registry = registry_of(container.image);
      const std::string server = registry.empty() ? "docker.io" : registry;
      call({.arguments = {"login", "--username=" + container.username, "--password-stdin", server},
            .environment = environment},
           container.password, "logging in to " + server, longest_login);
    }
    call({.arguments = {"pull", "--quiet", container.image}, .environment = environment}, "",
         "pulling " + container.image, longest_pull);
    forget_login();
  }

  int run(const fs::path& tree) {
    say(mark::busy, "starting the container");
    Command command{.arguments = run_arguments(engine, container.image, name, tree), .own_session = true};
    command.arguments.insert(command.arguments.begin(), engine.program);
    const pid_t client = spawn(tethered(std::move(command)));
    std::optional<Clock::time_point> called_off;
    int status = 0;
    while (::waitpid(client, &status, WNOHANG) == 0) {
      if (!called_off) {
        if (is_called_off({})) called_off = Clock::now();
      } else if (since(*called_off) < time_for_agent_to_leave) {
        interrupts.wait({}, after(time_between_agent_looks / 5));
      } else {
        ::kill(client, SIGKILL);
        wait_for(client);
        return failure;
      }
    }
    return WIFEXITED(status) ? WEXITSTATUS(status) : failure;
  }

  /// A signal must not cut it short, so it waits by itself.
  void remove() const {
    forget_login();
    Command command{.arguments = {engine.program, "rm", "--force", name}};
    if (engine.kind == machine::ContainerEngine::Kind::podman) command.arguments.emplace_back("--time=0");
    Session session(std::move(command));
    for (const auto until = after(longest_removal); !session.wait_status() && Clock::now() < until;) {
      interrupts.wait({{session.output(), POLLIN, 0}, {session.errors(), POLLIN, 0}},
                      after(time_between_agent_looks / 5));
      session.read_output();
      session.read_errors();
    }
  }

  int attend(const fs::path& tree) {
    int code = failure;
    try {
      if (container.pulls) pull();
      code = run(tree);
    } catch (const std::exception& error) {
      std::fputs((printable(error.what()) + '\n').c_str(), stderr);
    }
    remove();
    return code;
  }
};

}  // namespace

int run_contained_agent(const fs::path& tree) {
  if (std::signal(SIGPIPE, SIG_IGN) == SIG_ERR) throw_errno("cannot set the handling of signals");
  Container container = ask_for_container();
  const auto engine = machine::find_container_engine(container.engine);
  if (!engine) {
    throw std::runtime_error(
        fmt::format("there is no {} on its PATH", container.engine.empty() ? "docker or podman" : container.engine));
  }
  const std::string name = fresh_name();
  Pipe lifeline = make_pipe();
  const pid_t guard = ::fork();
  if (guard < 0) throw_errno("cannot start a process");
  if (guard == 0) {
    ::setsid();
    lifeline.write.close();
    launch::Interrupts interrupts;
    return Stay{std::move(container), *engine, name, interrupts, std::move(lifeline.read)}.attend(tree);
  }
  const int status = wait_for(guard);
  if (WIFEXITED(status)) return WEXITSTATUS(status);
  launch::Interrupts interrupts;
  Stay{std::move(container), *engine, name, interrupts}.remove();
  return failure;
}

}  // namespace gpuvet::remote
