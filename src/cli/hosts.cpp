#include "cli/hosts.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/environment.hpp"
#include "base/error.hpp"
#include "base/files.hpp"
#include "base/shell_words.hpp"
#include "base/text.hpp"
#include "base/units.hpp"

namespace gpuvet::cli {
namespace {

constexpr std::size_t max_host_file_bytes = 16 * mib;

bool is_this_machine(const std::string& host) {
  const std::string name = lower_case(host);
  const std::string own = lower_case(host_name());
  return name == "localhost" || name == "127.0.0.1" || name == own || name == own.substr(0, own.find('.'));
}

/// Where a host's line of an Ansible inventory leads.
std::string address_in(std::string_view line) {
  const std::vector<std::string> words = split_shell_words(line.substr(0, line.find(" #")));
  if (std::ranges::find(words, "ansible_connection=local") != words.end()) return "localhost";
  constexpr std::string_view setting = "ansible_host=";
  const auto address = std::ranges::find_if(words, [&](const std::string& word) { return word.starts_with(setting); });
  if (address != words.end()) return address->substr(setting.size());
  return words.empty() ? std::string(line) : words.front();
}

/// A plain list, or an inventory in INI form.
std::vector<std::string> hosts_in_file(const fs::path& path) {
  if (path.extension() == ".yaml" || path.extension() == ".yml") {
    throw InputError(path.string() + ": this release reads no YAML inventory; leave out -f to run on this machine");
  }
  std::vector<std::string> hosts;
  bool lists_hosts = true;
  for (const std::string& text : split(read_user_text(path, max_host_file_bytes), '\n')) {
    const std::string_view line = trim(text);
    if (line.empty() || line.starts_with('#') || line.starts_with(';')) continue;
    if (line.starts_with('[')) {
      lists_hosts = line.find(':') == std::string_view::npos;  // Not [group:vars] or [group:children].
    } else if (lists_hosts) {
      hosts.push_back(address_in(line));
    }
  }
  return hosts;
}

void require_all_local(const std::vector<std::string>& hosts, const std::string& place) {
  if (hosts.empty()) throw InputError(place + " names no host");
  const auto other = std::ranges::find_if_not(hosts, is_this_machine);
  if (other == hosts.end()) return;
  throw InputError(fmt::format("{}: '{}' is not this machine, and this release runs on one machine; run gpuvet there",
                               place, printable(*other)));
}

}  // namespace

void add_host_options(std::vector<Option>& options, HostOptions& hosts) {
  options.push_back({"-l,--host-list", "HOSTS", "Hosts, separated by commas; only this machine", &hosts.list});
  options.push_back(
      {"-f,--host-file", "FILE", "Hosts, from a list or an INI inventory; only this machine", &hosts.file});
  options.push_back({"--no-docker", "", "Run on the host itself, which is the default", &hosts.no_docker});
}

void require_this_machine(const HostOptions& hosts) {
  if (hosts.file) require_all_local(hosts_in_file(*hosts.file), *hosts.file);
  if (!hosts.list) return;
  std::vector<std::string> names;
  for (const std::string& name : split(*hosts.list, ',')) {
    if (!trim(name).empty()) names.emplace_back(trim(name));
  }
  require_all_local(names, "--host-list");
}

}  // namespace gpuvet::cli
