#include "cli/hosts.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>

#include "base/environment.hpp"
#include "base/error.hpp"
#include "base/json_integer.hpp"
#include "base/shell_words.hpp"
#include "base/text.hpp"
#include "cli/health_options.hpp"
#include "network/host_list.hpp"
#include "protocol/reading.hpp"
#include "suite/host_file.hpp"

namespace gpuvet::cli {
namespace {

using network::Host;

constexpr std::int64_t most_fan_out = 4096;
constexpr Seconds least_timeout{1};

bool is_our_name(const std::string& given) {
  const std::string name = lower_case(given);
  const std::string own = lower_case(host_name());
  return name == "localhost" || name == "127.0.0.1" || name == own || name == own.substr(0, own.find('.'));
}

/// Through a tunnel or a jump host, `localhost` is another machine.
bool may_lead_elsewhere(const Host& host) {
  const auto diverts = [](const std::string& word) {
    const std::string option = lower_case(word.starts_with("-o") ? word.substr(2) : word);
    return word.starts_with("-J") || word.starts_with("-p") || word.starts_with("-F") || option.starts_with("proxy") ||
           option.starts_with("port") || option.starts_with("hostname");
  };
  return host.port.value_or(22) != 22 || (!is_our_name(host.name) && std::ranges::any_of(host.ssh_arguments, diverts));
}

bool is_this_machine(const Host& host) {
  return host.is_local || (is_our_name(host.address.empty() ? host.name : host.address) && !may_lead_elsewhere(host));
}

/// Two agents on one machine would slow each other down.
void keep_one_of_this_machine(const Console& console, std::vector<Host>& hosts) {
  std::vector<std::string> names;
  std::erase_if(hosts, [&](const Host& host) {
    if (host.is_local) names.push_back(host.name);
    return host.is_local && names.size() > 1;
  });
  if (names.size() < 2 || std::ranges::all_of(names, is_our_name)) return;
  console.warn(fmt::format("{} all lead to this machine, so it runs once and no other is checked under these names",
                           printable(network::compress_hosts(names))));
}

/// A group's setting can turn a whole cluster into this one machine.
void refuse_local_group(std::vector<std::string> names, const std::string& file) {
  std::erase_if(names, is_our_name);
  if (names.size() < 2) return;
  throw InputError(
      fmt::format("{}: a group's ansible_connection=local would have this machine stand for all of {}; set it for one "
                  "host only",
                  printable(file), printable(network::compress_hosts(names))));
}

/// The file's word stands for a host that both name, unless the list would reach it in another way.
void add_listed(std::vector<Host>& hosts, std::vector<Host> listed) {
  std::map<std::string, int> ports;
  for (const Host& host : hosts) ports[host.name] = host.port.value_or(22);
  for (Host& host : listed) {
    const auto known = ports.find(host.name);
    if (known == ports.end()) {
      hosts.push_back(std::move(host));
    } else if (host.port && host.port != known->second) {
      throw InputError(
          fmt::format("'{}' has another port in the file; give each machine its own name", printable(host.name)));
    }
  }
}

/// The variable is taken out of the environment, so that no child has it.
std::string take_secret(const std::optional<std::string>& option, const char* variable) {
  const std::optional<std::string> set = environment_variable(variable);
  ::unsetenv(variable);
  return option.value_or(set.value_or(""));
}

std::string readable_file(const char* option, const std::string& path) {
  if (std::error_code error; !fs::exists(path, error) || fs::is_directory(path, error)) {
    throw InputError(fmt::format("{}: there is no file '{}'", option, printable(path)));
  }
  return fs::absolute(path).string();
}

std::vector<Host> named_hosts(const Console& console, const HostOptions& options) {
  if (options.groups && !options.file) throw InputError("--host-group needs an inventory: give -f FILE");
  std::vector<Host> hosts = options.described;
  if (options.file) {
    suite::HostFile file =
        suite::read_host_file(*options.file, options.groups ? split(*options.groups, ',') : std::vector<std::string>{});
    for (const std::string& warning : file.warnings) console.warn(warning);
    refuse_local_group(std::move(file.local_by_group), *options.file);
    hosts = std::move(file.hosts);
  }
  if (!options.list) return hosts;
  try {
    std::vector<Host> listed = network::parse_hosts(*options.list);
    if (listed.empty()) throw InputError("it names no host");
    add_listed(hosts, std::move(listed));
  } catch (const InputError& error) {
    throw InputError(fmt::format("--host-list: {}", error.what()));
  }
  return hosts;
}

void apply_container(remote::Access& access, const HostOptions& options) {
  const std::string password = take_secret(options.docker_password, "GPUVET_DOCKER_PASSWORD");
  if (options.image && options.image->empty()) throw InputError("--docker-image is empty");
  if (options.image) access.container = {.image = *options.image};
  if (options.no_docker) access.container.reset();
  if (!access.container) {
    if (options.no_docker || (!options.engine && !options.docker_username && !options.docker_password)) return;
    throw InputError("--container-engine, --docker-username and --docker-password need --docker-image");
  }
  remote::Container& container = *access.container;
  if (options.engine && options.engine != "docker" && options.engine != "podman") {
    throw InputError("--container-engine: " + unknown_name("engine", *options.engine, {"docker", "podman"}));
  }
  container.engine = options.engine.value_or(container.engine);
  container.username = options.docker_username.value_or(container.username);
  container.pulls = container.pulls && !options.no_image_pull;
  if (container.username.empty() ? options.docker_password.has_value() : password.empty()) {
    throw InputError("give both --docker-username and --docker-password (or GPUVET_DOCKER_PASSWORD), or neither");
  }
  if (!container.username.empty()) container.password = password;
}

void apply_options(Reach& reach, const HostOptions& options) {
  if (options.slurm && (options.list || options.file)) {
    throw InputError(
        "--slurm takes its nodes from the allocation; in place of -l or -f, give --slurm-options='--nodelist=...'");
  }
  if (options.slurm || options.list || options.file) reach.is_by_slurm = options.slurm;
  if (options.slurm_options && !reach.is_by_slurm) throw InputError("--slurm-options needs --slurm");
  if (options.slurm_options) reach.slurm_options = split_shell_words(*options.slurm_options);
  if (options.topology) reach.topology = readable_file("--topology", *options.topology);

  Host& common = reach.common;
  common.user = options.username.value_or(common.user);
  common.password = take_secret(options.password, "GPUVET_HOST_PASSWORD");
  if (options.private_key) common.private_key = readable_file("--private-key", *options.private_key);
  common.becomes_root = common.becomes_root || options.become;

  remote::Access& access = reach.access;
  if (options.ssh_config) access.ssh_config = readable_file("--ssh-config", *options.ssh_config);
  if (options.deploy_dir && options.deploy_dir->empty()) throw InputError("--deploy-dir is empty");
  access.deploy_folder = options.deploy_dir.value_or(access.deploy_folder);
  if (options.timeout) access.timeout = parse_time_option("--host-timeout", *options.timeout);
  if (access.timeout < least_timeout) throw InputError("--host-timeout must be a second at least");
  if (options.fan_out) {
    const std::int64_t count = parse_integer(*options.fan_out).value_or(0);
    if (count < 1 || count > most_fan_out)
      throw InputError(fmt::format("--fan-out must be from 1 to {}", most_fan_out));
    access.fan_out = static_cast<std::size_t>(count);
  }
  apply_container(access, options);
}

Json host_to_json(const Host& host, const Host& common) {
  const auto own = [](const std::string& value, const std::string& usual) { return value == usual ? "" : value; };
  return {{"name", host.name},
          {"address", host.address},
          {"user", own(host.user, common.user)},
          {"port", json_or_null(host.port)},
          {"private_key", own(host.private_key, common.private_key)},
          {"ssh_arguments", host.ssh_arguments},
          {"become", host.becomes_root},
          {"local", host.is_local}};
}

Host host_from_json(const Json& object) {
  return {.name = object.at("name").get<std::string>(),
          .address = object.at("address").get<std::string>(),
          .user = object.at("user").get<std::string>(),
          .port = optional_integer<int>(object, "port"),
          .private_key = object.at("private_key").get<std::string>(),
          .ssh_arguments = object.at("ssh_arguments").get<std::vector<std::string>>(),
          .becomes_root = object.at("become").get<bool>(),
          .is_local = object.at("local").get<bool>()};
}

Reach reach_from_json(const Json& object) {
  Reach reach{.access = {.ssh_config = object.at("ssh_config").get<std::string>(),
                         .deploy_folder = object.at("deploy_dir").get<std::string>(),
                         .fan_out = std::max<std::size_t>(integer_at<std::size_t>(object, "fan_out"), 1),
                         .timeout = Seconds(object.at("timeout").get<double>())},
              .is_by_slurm = object.at("slurm").get<bool>(),
              .slurm_options = object.at("slurm_options").get<std::vector<std::string>>(),
              .common = host_from_json(object.at("common"))};
  for (const Json& host : object.at("hosts")) reach.hosts.push_back(host_from_json(host));
  if (const auto container = optional_field<Json>(object, "container")) {
    reach.access.container = {.image = container->at("image").get<std::string>(),
                              .engine = container->at("engine").get<std::string>(),
                              .username = container->at("username").get<std::string>(),
                              .pulls = container->at("pulls").get<bool>()};
  }
  return reach;
}

}  // namespace

void Reach::set_hosts(std::vector<Host> named) {
  std::ranges::stable_sort(named, network::is_before, &Host::name);
  named.erase(std::ranges::unique(named, {}, &Host::name).begin(), named.end());
  for (Host& host : named) {
    host.is_local = !is_by_slurm && is_this_machine(host);
    host.becomes_root = host.becomes_root || common.becomes_root;
    if (host.user.empty()) host.user = common.user;
    if (host.private_key.empty()) host.private_key = common.private_key;
    if (host.password.empty()) host.password = common.password;
    if (host.sudo_password.empty()) host.sudo_password = host.password;
  }
  hosts = std::move(named);
}

bool Reach::is_just_this_machine() const {
  return hosts.size() == 1 && hosts.front().is_local && !access.container && !common.becomes_root;
}

Reach reach_of(const Console& console, const HostOptions& options) {
  Reach reach;
  apply_options(reach, options);
  reach.host_file = options.file.value_or("");
  std::vector<Host> hosts = named_hosts(console, options);
  if (hosts.empty() && !reach.is_by_slurm) hosts.push_back({.name = host_name()});
  reach.set_hosts(std::move(hosts));
  keep_one_of_this_machine(console, reach.hosts);
  return reach;
}

Json to_json(const Reach& reach) {
  const remote::Access& access = reach.access;
  Json object{{"slurm", reach.is_by_slurm},
              {"slurm_options", reach.slurm_options},
              {"ssh_config", access.ssh_config},
              {"deploy_dir", access.deploy_folder},
              {"fan_out", access.fan_out},
              {"timeout", access.timeout.count()},
              {"container", nullptr},
              {"common", host_to_json(reach.common, {})},
              {"hosts", Json::array()}};
  for (const Host& host : reach.hosts) object["hosts"].push_back(host_to_json(host, reach.common));
  if (const auto& container = access.container) {
    object["container"] = {{"image", container->image},
                           {"engine", container->engine},
                           {"username", container->username},
                           {"pulls", container->pulls}};
  }
  return object;
}

Reach reach_again(const Console& console, const HostOptions& options, const Json& recorded, const std::string& origin) {
  Reach reach = reading("hosts in run.json", [&] { return reach_from_json(recorded); });
  apply_options(reach, options);
  std::map<std::string, Host> hosts;
  for (Host& host : reach.hosts) {
    if (host.is_local && origin != host_name()) {
      host.is_local = false;
      host.address = origin;
    }
    hosts[host.name] = std::move(host);
  }
  for (Host& host : named_hosts(console, options)) {
    if (!hosts.contains(host.name)) throw InputError(fmt::format("'{}' is no node of that run", printable(host.name)));
    hosts[host.name] = std::move(host);
  }
  std::vector<Host> all;
  all.reserve(hosts.size());
  for (auto& [name, host] : hosts) all.push_back(std::move(host));
  reach.set_hosts(std::move(all));
  return reach;
}

}  // namespace gpuvet::cli
