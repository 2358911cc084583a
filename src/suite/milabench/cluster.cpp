#include "suite/milabench/cluster.hpp"

#include <fmt/format.h>
#include <ifaddrs.h>
#include <netdb.h>
#include <netinet/in.h>

#include <algorithm>
#include <array>
#include <memory>

#include "base/environment.hpp"
#include "base/text.hpp"
#include "network/host_list.hpp"

namespace gpuvet::milabench {
namespace {

using network::Host;

constexpr std::int64_t highest_port = 65535;

/// milabench starts its main node without SSH, so that one may well not let us in. No name is looked up.
bool is_own_address(const std::string& address) {
  ifaddrs* first = nullptr;
  if (::getifaddrs(&first) != 0) return false;
  const std::unique_ptr<ifaddrs, void (*)(ifaddrs*)> owner(first, ::freeifaddrs);
  for (const ifaddrs* each = first; each != nullptr; each = each->ifa_next) {
    if (each->ifa_addr == nullptr) continue;
    const socklen_t size = each->ifa_addr->sa_family == AF_INET ? sizeof(sockaddr_in) : sizeof(sockaddr_in6);
    std::array<char, NI_MAXHOST> text{};
    const int error = ::getnameinfo(each->ifa_addr, size, text.data(), text.size(), nullptr, 0, NI_NUMERICHOST);
    if (error == 0 && address == text.data()) return true;
  }
  return false;
}

Host host_at(const Node& address) {
  const std::string& text = suite::text_of(address);
  std::vector<Host> hosts;
  try {
    hosts = network::parse_hosts(text);
  } catch (const InputError& error) {
    fail_at(address.place, error.what());
  }
  if (hosts.size() != 1) suite::fail_type(address, "the name or address of one host");
  hosts.front().address = hosts.front().name;
  return hosts.front();
}

/// The run has one fleet, so its entries cannot differ in this.
void agree(std::optional<Node>& first, const Node& value) {
  if (!first) first = value;
  if (suite::text_of(value) == first->text) return;
  fail_at(value.place, fmt::format("'{}' is '{}' here and '{}' at {}, and a run has only one", value.key, value.text,
                                   first->text, first->place));
}

}  // namespace

void ClusterReader::add_system_node(const Node& node) {
  const std::vector<std::string> known{"name", "ip", "user", "main", "port", "sshport", "hostname"};
  suite::warn_of_unknown_keys(node, known, problems_);
  const Node* address = node.given("ip") != nullptr ? node.given("ip") : node.given("hostname");
  if (address == nullptr) fail_at(node.place, "the node has no 'ip'");
  Host host = host_at(*address);
  if (const Node* name = node.given("name")) host.name = host_at(*name).name;
  if (const Node* user = node.given("user")) host.user = suite::text_of(*user);
  if (const Node* port = node.given("sshport")) host.port = static_cast<int>(count_of(*port, highest_port));
  const auto is_same = [&](const Host& other) {
    return other.name == host.name ||
           (other.address == host.address && other.port.value_or(22) == host.port.value_or(22));
  };
  if (std::ranges::any_of(cluster_.hosts, is_same)) fail_at(node.place, "an earlier node has this name or address");
  const Node* main = node.given("main");
  const bool is_main = main != nullptr && suite::boolean_of(*main);
  if (is_main && main_) fail_at(main->place, fmt::format("{} is the main node already", main_->name));
  if (is_main) main_ = host;
  // Where the ranks meet.
  if (const Node* port = node.given("port"); port != nullptr && is_main) {
    count_of(*port, highest_port);
    port_ = *port;
  } else if (port != nullptr) {
    problems_.warn(port->key_place, "'port' is where ranks meet, and counts only on the main node; SSH's is 'sshport'");
  }
  cluster_.hosts.push_back(std::move(host));
}

void ClusterReader::add_docker(const Node& docker) {
  for (const Node& member : suite::members_of(docker)) {
    if (member.is_null()) continue;
    if (member.key == "image") {
      agree(image_, member);
    } else if (member.key == "executable") {
      cluster_.engine = path_of(member).filename().string();
      if (cluster_.engine != "docker" && cluster_.engine != "podman") suite::fail_type(member, "docker or podman");
    } else {
      warn_of_ignored(member, problems_);
    }
  }
}

void ClusterReader::add_system(const Node& system) {
  suite::read_field(system, "nodes", problems_, [&](const Node& nodes) {
    if (!nodes.is_list()) suite::fail_type(nodes, "a list whose items start with '- name:'");
    for (const Node& node : nodes.children) problems_.attempt([&] { add_system_node(node); });
    cluster_.place = nodes.key_place;
    has_system_nodes_ = !cluster_.hosts.empty();
  });
  suite::read_field(system, "sshkey", problems_, [&](const Node& key) { agree(key_, key); });
  suite::read_field(system, "docker", problems_, [&](const Node& docker) { add_docker(docker); });
  suite::read_field(system, "docker_image", problems_, [&](const Node& image) { agree(image_, image); });
}

void ClusterReader::add_entry(Change& change, bool is_across_nodes) {
  const auto setting = [&](const char* key) {
    const Node* value = change.setting(key);
    return value != nullptr && change.takes(*value, is_across_nodes) ? value : nullptr;
  };
  if (const Node* image = setting("docker_image")) agree(image_, *image);
  if (const Node* user = setting("worker_user")) agree(user_, *user);
  const Node* port = setting("manager_port");
  if (port == nullptr && port_ && is_across_nodes) port = &*port_;
  if (port != nullptr) {
    change.set_variable("MASTER_PORT", word_at(std::to_string(count_of(*port, highest_port)), port->place));
  }
  const Node* manager = setting("manager_addr");
  const Node* workers = setting("worker_addrs");
  if (const Node* named = workers != nullptr ? workers : manager; named != nullptr && has_system_nodes_) {
    fail_at(named->key_place, fmt::format("the nodes are named at {} too; keep one of the two", cluster_.place));
  }
  if (manager != nullptr) agree(manager_, *manager);
  if (workers == nullptr) return;
  cluster_.place = workers->key_place;
  for (const Node& address : list_of(*workers)) {
    Host host = host_at(address);
    if (std::ranges::count(cluster_.hosts, host.name, &Host::name) == 0) cluster_.hosts.push_back(std::move(host));
  }
}

Cluster ClusterReader::finish() {
  std::vector<Host>& hosts = cluster_.hosts;
  if (!has_system_nodes_ && !hosts.empty()) {
    main_ = manager_ ? host_at(*manager_) : Host{.name = host_name()};
    if (std::ranges::count(hosts, main_->name, &Host::name) > 0) {
      fail_at(cluster_.place, fmt::format("{} is the manager, so leave it out of 'worker_addrs'", main_->name));
    }
    hosts.insert(hosts.begin(), *main_);
  } else if (manager_) {
    problems_.warn(manager_->key_place, "'manager_addr' has no meaning without 'worker_addrs', and is ignored");
  }
  for (Host& host : hosts) host.is_local = host.port.value_or(22) == 22 && is_own_address(host.address);
  if (user_) cluster_.user = user_->text;
  if (hosts.size() > 1 && main_) {
    const std::string first = std::ranges::min(hosts, network::is_before, &Host::name).name;
    if (first != main_->name) {
      problems_.warn(cluster_.place,
                     fmt::format("rank 0 runs on {}, which is the first by name, and not on {}", first, main_->name));
    }
  }
  const bool needs_ssh = !has_system_nodes_ || !std::ranges::all_of(hosts, &Host::is_local);
  if (key_ && needs_ssh) {
    cluster_.private_key = path_of(*key_).string();
    if (std::error_code error; !fs::is_regular_file(cluster_.private_key, error)) {
      problems_.warn(key_->place, fmt::format("there is no file {}, so SSH chooses its own key", cluster_.private_key));
      cluster_.private_key.clear();
    }
  }
  if (image_ && hosts.size() < 2) {
    problems_.warn(image_->place, "the image is for worker nodes, and none is named here; -i runs any node in one");
  } else if (image_ && fs::path(image_->text).filename().string().starts_with("milabench")) {
    problems_.warn(image_->place,
                   "milabench's image has another LibTorch than gpuvet's, so it is not used; -i would use it");
  } else if (image_) {
    cluster_.image = image_->text;
  }
  return std::move(cluster_);
}

}  // namespace gpuvet::milabench
