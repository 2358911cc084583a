#pragma once

#include <map>
#include <set>
#include <string>
#include <string_view>
#include <vector>

namespace gpuvet::suite {

struct HostVariable {
  enum class Kind { text, null, never_template, vault, other };

  /// It may be a password, so messages leave it out.
  std::string text;
  std::string place;
  Kind kind = Kind::text;
};

using HostVariables = std::map<std::string, HostVariable>;

/// Keeps only Ansible's own variables, as no other says how to reach a host.
void set_variable(HostVariables& variables, const std::string& name, HostVariable value);
void set_variables(HostVariables& variables, const HostVariables& stronger);

/// Counts the text of variables once for each host that gets a copy.
class VariableTextLimit {
 public:
  void count(const HostVariables& variables);

 private:
  std::size_t bytes_ = 0;
};

struct ListedHost {
  std::string name;
  HostVariables variables = {};
  /// Those that list it themselves.
  std::set<std::string> groups = {};
};

struct HostGroup {
  /// Where it was first named.
  std::string place;
  HostVariables variables = {};
  std::set<std::string> parents = {};
};

/// What a host file says, in the terms of an Ansible inventory. Throws InputError.
class HostGroups {
 public:
  /// Makes it, if it is new.
  HostGroup& group(const std::string& name, const std::string& place);
  void add_child(const std::string& parent, const std::string& child, const std::string& place);
  /// `item` may have ranges, a user and a port. An empty `group_name` is none.
  void add_hosts(std::string_view item, const std::string& group_name, const HostVariables& variables,
                 const std::string& place);

  /// In the order of first appearance.
  const std::vector<ListedHost>& hosts() const { return hosts_; }
  const std::map<std::string, HostGroup>& groups() const { return groups_; }

  /// Every group that the host belongs to, in the order in which their variables apply: `all` first, a parent before
  /// its children, and then by `ansible_group_priority` and by name.
  std::vector<std::string> groups_of(const ListedHost& host);

 private:
  int depth_of(const std::string& name, int descent);

  std::vector<ListedHost> hosts_;
  std::map<std::string, std::size_t> places_;
  std::map<std::string, HostGroup> groups_{{"all", {}}, {"ungrouped", {}}};
  std::map<std::string, int> depths_;
  std::size_t work_ = 0;
  VariableTextLimit text_limit_;
};

}  // namespace gpuvet::suite
