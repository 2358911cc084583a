#include "launch/descendants.hpp"

#include <unistd.h>

#include <csignal>
#include <map>
#include <vector>

#include "base/files.hpp"
#include "base/text.hpp"

namespace gpuvet::launch {
namespace {

std::multimap<pid_t, pid_t> children_by_parent() {
  std::multimap<pid_t, pid_t> children;
  std::error_code error;
  // A /proc of another PID namespace would name strangers.
  if (fs::read_symlink("/proc/self", error) != std::to_string(::getpid())) return children;
  for (fs::directory_iterator entry("/proc", error), end; !error && entry != end; entry.increment(error)) {
    const auto pid = parse_integer(entry->path().filename().native());
    if (!pid) continue;
    const std::string stat = read_if_readable(entry->path() / "stat").value_or("");
    // "pid (name) state parent ...", where the name may hold anything.
    const auto fields = split(std::string_view(stat).substr(stat.rfind(')') + 1), ' ');
    if (const auto parent = fields.size() > 2 ? parse_integer(fields[2]) : std::nullopt) {
      children.emplace(static_cast<pid_t>(*parent), static_cast<pid_t>(*pid));
    }
  }
  return children;
}

}  // namespace

void signal_descendants(int signal) {
  auto children = children_by_parent();
  std::vector<pid_t> parents{::getpid()};
  while (!parents.empty()) {
    const auto [first, last] = children.equal_range(parents.back());
    parents.pop_back();
    for (auto child = first; child != last; ++child) {
      ::kill(child->second, signal);
      parents.push_back(child->second);
    }
    children.erase(first, last);
  }
}

}  // namespace gpuvet::launch
