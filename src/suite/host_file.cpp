#include "suite/host_file.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <functional>

#include "base/text.hpp"
#include "network/host_list.hpp"
#include "suite/host_file_lines.hpp"
#include "suite/host_file_yaml.hpp"
#include "suite/host_settings.hpp"

namespace gpuvet::suite {
namespace {

enum class Form { plain, ini, yaml };

bool opens_yaml(std::string_view line) {
  const std::string_view word = line.substr(0, line.find_first_of(" \t"));
  const bool is_key = word.ends_with(':') && !network::is_ipv6_address(word);
  return is_key || word == "---" || word == "-" || word == "%YAML" || word.starts_with('{');
}

Form form_of(std::string_view text, const fs::path& path) {
  const std::vector<HostLine> lines = host_lines(text, path.string());
  if (lines.empty()) return Form::plain;
  if (is_section(lines.front().text)) return Form::ini;
  const std::string extension = lower_case(path.extension().string());
  if (opens_yaml(lines.front().text) || extension == ".yaml" || extension == ".yml" || extension == ".json") {
    return Form::yaml;
  }
  const auto is_ansibles = [](const HostLine& line) {
    return is_section(line.text) || lower_case(line.text).find("ansible_") < line.text.find('#');
  };
  return std::ranges::any_of(lines, is_ansibles) ? Form::ini : Form::plain;
}

HostGroups read_groups(const fs::path& path) {
  const std::string file = path.string();
  const std::string text = read_user_text(path, max_host_file_bytes);
  if (text.starts_with("#!"))
    fail_at(file, fmt::format("gpuvet runs no inventory program; {}", advice_to_list_inventory));
  if (is_vault(text)) fail_at(file, "the file is encrypted, and gpuvet opens no vault; use `ansible-vault view`");
  if (path.extension() == ".toml") fail_at(file, fmt::format("gpuvet reads no TOML; {}", advice_to_list_inventory));
  const Form form = form_of(text, path);
  if (form == Form::yaml) return read_yaml_hosts(text, file);
  return form == Form::ini ? read_ini_hosts(text, file) : read_plain_hosts(text, file);
}

/// What a host has from its groups, and what all hosts of the same groups share.
struct Inheritance {
  bool is_chosen = false;
  HostVariables variables = {};
};

/// In Ansible's order: what the inventory says of each group, and then what group_vars/ does.
Inheritance inheritance_of(const std::vector<std::string>& own, const std::vector<std::string>& chosen,
                           const HostGroups& listed,
                           const std::function<const HostVariables&(const std::string&)>& beside) {
  if (!chosen.empty() && std::ranges::find_first_of(own, chosen) == own.end()) return {};
  HostVariables variables;
  for (const std::string& group : own) set_variables(variables, listed.groups().at(group).variables);
  for (const std::string& group : own) set_variables(variables, beside(group));
  return {true, variables};
}

void require_groups(const HostGroups& listed, const std::vector<std::string>& groups, const std::string& file) {
  for (const std::string& group : groups) {
    if (listed.groups().contains(group)) continue;
    std::vector<std::string> names;
    for (const auto& known : listed.groups()) names.push_back(known.first);
    fail_at(file, unknown_name("group", group, names));
  }
}

}  // namespace

HostFile read_host_file(const fs::path& path, const std::vector<std::string>& groups) {
  HostGroups listed = read_groups(path);
  require_groups(listed, groups, path.string());
  Problems problems;
  std::map<std::string, HostVariables> group_files;
  const auto beside = [&](const std::string& group) -> const HostVariables& {
    const auto [found, is_new] = group_files.try_emplace(group);
    if (is_new) found->second = read_variable_files(path.parent_path() / "group_vars", group, problems);
    return found->second;
  };
  const fs::path host_files = path.parent_path() / "host_vars";
  std::error_code unknown;
  const bool has_host_files = fs::is_directory(host_files, unknown);
  std::map<std::set<std::string>, Inheritance> inherited;
  VariableTextLimit text_limit;
  HostFile result;
  for (const ListedHost& host : listed.hosts()) {
    const auto [found, is_new] = inherited.try_emplace(host.groups);
    if (is_new) found->second = inheritance_of(listed.groups_of(host), groups, listed, beside);
    if (!found->second.is_chosen) continue;
    HostVariables variables = found->second.variables;
    set_variables(variables, host.variables);
    if (has_host_files) set_variables(variables, read_variable_files(host_files, host.name, problems));
    text_limit.count(variables);
    result.hosts.push_back(host_with(host.name, variables, problems));
    if (result.hosts.back().is_local && found->second.variables.contains("ansible_connection") &&
        !host.variables.contains("ansible_connection")) {
      result.local_by_group.push_back(host.name);
    }
  }
  if (result.hosts.empty()) {
    throw InputError(fmt::format("{} names no host{}", printable(path.string()),
                                 groups.empty() ? "" : " in " + printable(join(groups, " or "))));
  }
  result.warnings = problems.warnings();
  return result;
}

}  // namespace gpuvet::suite
