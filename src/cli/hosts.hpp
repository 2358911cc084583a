#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/files.hpp"
#include "cli/command_spec.hpp"
#include "cli/console.hpp"
#include "remote/access.hpp"

namespace gpuvet::cli {

struct HostOptions {
  std::optional<std::string> list;
  std::optional<std::string> file;
  std::optional<std::string> groups;
  bool slurm = false;
  std::optional<std::string> slurm_options;
  std::optional<std::string> username;
  std::optional<std::string> password;
  std::optional<std::string> private_key;
  std::optional<std::string> ssh_config;
  bool become = false;
  std::optional<std::string> deploy_dir;
  std::optional<std::string> fan_out;
  std::optional<std::string> timeout;
  std::optional<std::string> topology;
  /// By milabench's files, in place of the list and the file.
  std::vector<network::Host> described;

  std::optional<std::string> image;
  std::optional<std::string> engine;
  std::optional<std::string> docker_username;
  std::optional<std::string> docker_password;
  bool no_image_pull = false;
  bool no_docker = false;
};

void add_host_options(std::vector<Option>& options, HostOptions& hosts);

/// The nodes of a run, and the way to them.
struct Reach {
  /// In the order of the hostfile. Under Slurm, empty for those of the allocation.
  std::vector<network::Host> hosts;
  remote::Access access = {};
  bool is_by_slurm = false;
  std::vector<std::string> slurm_options = {};
  /// What every host has, unless it says otherwise. It has no name.
  network::Host common = {};
  /// A file; empty if none was named.
  std::string topology = {};
  /// The file that named the hosts, if one did. It is not recorded.
  fs::path host_file = {};

  /// Takes these as its hosts.
  void set_hosts(std::vector<network::Host> named);
  /// Whether gpuvet can do it all itself, with no agent.
  bool is_just_this_machine() const;
};

// These throw InputError.

/// With no host named, it is this machine.
Reach reach_of(const Console& console, const HostOptions& options);
/// For run.json. It has no password.
Json to_json(const Reach& reach);
/// The way that a run took to its nodes from the machine `origin`, with what the options now say otherwise.
Reach reach_again(const Console& console, const HostOptions& options, const Json& recorded, const std::string& origin);

}  // namespace gpuvet::cli
