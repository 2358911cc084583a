#include "suite/host_file_lines.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "base/shell_words.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "network/host_list.hpp"
#include "network/ranges.hpp"
#include "suite/fields.hpp"

namespace gpuvet::suite {
namespace {

// No message here quotes a line, or a word after the first: a password may be anywhere in it.

constexpr std::size_t max_host_lines = 10 * network::max_hosts;
/// Room for the most hosts on one line.
constexpr std::size_t max_host_line_bytes = 2 * mib;

template <class Read>
void for_each_line(const std::string& text, const std::string& file, const Read& read) {
  for (const auto& [line, number] : host_lines(text, file)) {
    const std::string place = fmt::format("{}:{}", file, number);
    if (line.size() > max_host_line_bytes) {
      fail_at(place, fmt::format("the line is longer than {} MiB", max_host_line_bytes / mib));
    }
    read(line, place);
  }
}

/// As in Ansible, a '#' outside quotes starts a comment even within a word. A ';' does so only before a word.
std::string_view without_comment(std::string_view line, bool even_within_word = true) {
  char quote = 0;
  for (std::size_t i = 0; i < line.size(); ++i) {
    const char letter = line[i];
    const bool starts_word = i == 0 || line[i - 1] == ' ' || line[i - 1] == '\t';
    const bool starts_comment = letter == '#' ? starts_word || even_within_word : letter == ';' && starts_word;
    if (quote == 0 && starts_comment) return trim(line.substr(0, i));
    if (letter == '\\' && quote != '\'') {
      ++i;
    } else if (letter == quote) {
      quote = 0;
    } else if (quote == 0 && (letter == '\'' || letter == '"')) {
      quote = letter;
    }
  }
  return line;
}

std::vector<std::string> words_of(std::string_view line, const std::string& place) {
  try {
    return split_shell_words(without_comment(line));
  } catch (const InputError&) {
    fail_at(place, "a quote is not closed");
  }
}

/// What Python makes of one quoted string, which a comment may follow.
std::optional<std::string> unquoted(std::string_view value) {
  if (!value.starts_with('\'') && !value.starts_with('"')) return std::nullopt;
  constexpr std::string_view escaped = "\\'\"abfnrtv";
  constexpr std::string_view meant = "\\'\"\a\b\f\n\r\t\v";
  std::string text;
  for (std::size_t i = 1; i < value.size(); ++i) {
    if (value[i] == value[0])
      return without_comment(trim(value.substr(i + 1))).empty() ? std::optional(text) : std::nullopt;
    const std::size_t escape = value[i] == '\\' && i + 1 < value.size() ? escaped.find(value[i + 1]) : escaped.size();
    text += escape < escaped.size() ? meant[escape] : value[i];
    if (escape < escaped.size()) ++i;
  }
  return std::nullopt;
}

/// Ansible takes a value as a Python literal if it is one, and else as it stands, with any comment.
HostVariable ini_value(std::string_view value, const std::string& place) {
  if (const auto text = unquoted(value)) return {*text, place};
  const std::string_view literal = without_comment(value);
  if (literal == "None") return {"", place, HostVariable::Kind::null};
  const bool is_literal = literal == "True" || literal == "False" || parse_integer(literal);
  return {std::string(is_literal ? literal : value), place};
}

void read_assignment(std::string_view text, const std::string& place, HostVariables& variables) {
  const std::size_t equals = text.find('=');
  if (equals == std::string_view::npos || equals == 0) {
    fail_at(place, "write each variable as name=value, with quotes around a value that has spaces");
  }
  set_variable(variables, std::string(trim(text.substr(0, equals))), ini_value(trim(text.substr(equals + 1)), place));
}

/// Under ':vars', Ansible keeps a comment as part of a bare value. Only a password can have been meant so.
std::string_view variable_line(std::string_view line) {
  const bool is_password = line.find("pass") < line.find('=');
  return is_password ? line : without_comment(line, false);
}

void read_ini_host(std::string_view line, const std::string& place, const std::string& group, HostGroups& hosts) {
  const std::vector<std::string> words = words_of(line, place);
  const std::size_t equals = line.find('=');
  if (equals != std::string_view::npos && is_variable_name(trim(line.substr(0, equals)))) {
    fail_at(place, fmt::format("a variable stands where a host's name should; put it after a name, or under [{}:vars]",
                               group.empty() ? "all" : group));
  }
  HostVariables variables;
  for (std::size_t i = 1; i < words.size(); ++i) {
    if (i == 1 && words[i].find('=') == std::string::npos) {
      fail_at(place, "a line of an inventory has one host or range, and then only words like name=value");
    }
    read_assignment(words[i], place, variables);
  }
  if (!words.empty()) hosts.add_hosts(words[0], group, variables, place);
}

bool is_group_name(std::string_view name) {
  return !name.empty() && name.find_first_of(" \t:[]=") == std::string_view::npos;
}

struct Section {
  std::string group;
  /// "hosts", "vars" or "children".
  std::string kind = "hosts";
};

Section section_of(std::string_view line, const std::string& place) {
  const std::string_view bare = without_comment(line);
  const std::vector<std::string> parts = split(bare.substr(1, bare.size() - 2), ':');
  if (parts.size() > 2 || !is_group_name(parts[0])) {
    fail_at(place, "write a section as [group], [group:vars] or [group:children], without spaces");
  }
  if (parts.size() == 1) return {parts[0]};
  const std::vector<std::string> kinds{"hosts", "vars", "children"};
  if (std::ranges::find(kinds, parts[1]) == kinds.end()) fail_at(place, unknown_name("section", parts[1], kinds));
  return {parts[0], parts[1]};
}

/// Open MPI allows "slots = 4".
std::vector<std::string> with_assignments_joined(const std::vector<std::string>& words) {
  std::vector<std::string> joined;
  for (const std::string& word : words) {
    const bool continues = !joined.empty() && (word.starts_with('=') || joined.back().ends_with('='));
    (continues ? joined.back() : joined.emplace_back()) += word;
  }
  return joined;
}

/// A machine may well be called "host" or "node", so those count only as a table or a sentence would write them.
bool is_heading(const std::string& word) {
  constexpr std::array<std::string_view, 12> anyhow{"hosts",    "hostname", "hostnames", "nodes",
                                                    "nodelist", "nodename", "name",      "servers",
                                                    "machines", "ip",       "address",   "computername"};
  const std::string lower = lower_case(word);
  if (std::ranges::find(anyhow, lower) != anyhow.end()) return true;
  return word != lower && (lower == "host" || lower == "node" || lower == "server" || lower == "machine");
}

bool is_address(const std::string& item) {
  const bool is_dotted = item.find_first_not_of("0123456789.") == std::string::npos && item.find('.') < item.size();
  return is_dotted || network::is_ipv6_address(item);
}

/// A title or a second column would be taken for more hosts.
void refuse_other_words(const std::vector<std::string>& items, bool is_first, const std::string& place) {
  if (is_first && std::ranges::any_of(items, is_heading)) {
    fail_at(place, "this looks like a title or a column's heading; remove it, or start it with '#'");
  }
  const auto is_number = [](const std::string& item) { return network::is_digits(item); };
  if (std::ranges::any_of(items, is_number) && !std::ranges::all_of(items, is_number)) {
    fail_at(place, "a bare number stands among names; write a count as slots=8, and start a title with '#'");
  }
}

/// Tells whether the line has one address and names beside it, as in /etc/hosts.
bool read_plain_line(std::string_view line, const std::string& place, HostGroups& hosts) {
  std::vector<std::string> items;
  HostVariables variables;
  bool follows_setting = false;
  for (const std::string& word : with_assignments_joined(words_of(line, place))) {
    const std::size_t equals = word.find('=');
    if (equals == std::string::npos) {
      if (follows_setting) fail_at(place, "the names of a line come before its settings, such as slots=8");
      for (std::string& item : network::list_items(word, ",")) items.push_back(std::move(item));
      continue;
    }
    if (items.empty()) fail_at(place, "a line starts with a host's name, not with name=value");
    follows_setting = true;
    // Of Open MPI's settings, the others count processes, which is the suite's business.
    const std::string name = word.substr(0, equals);
    if (name == "port") variables["ansible_port"] = {word.substr(equals + 1), place};
    if (name == "username") variables["ansible_user"] = {word.substr(equals + 1), place};
  }
  refuse_other_words(items, hosts.hosts().empty(), place);
  for (const std::string& item : items) {
    if (item.starts_with('^')) fail_at(place, "gpuvet does not leave hosts out by '^'; remove that host from the file");
    if (item.find(';') != std::string::npos) fail_at(place, "separate names by spaces or commas, not by ';'");
    hosts.add_hosts(item, "", variables, place);
  }
  return items.size() > 1 && std::ranges::count_if(items, is_address) == 1;
}

}  // namespace

std::vector<HostLine> host_lines(std::string_view text, const std::string& file) {
  std::vector<HostLine> lines;
  for (std::size_t number = 1; !text.empty(); ++number) {
    if (number > max_host_lines) fail_at(file, fmt::format("the file has more than {} lines", max_host_lines));
    const std::size_t length = std::min(text.find('\n'), text.size() - 1) + 1;
    const std::string_view line = trim(text.substr(0, length));
    if (!line.empty() && !line.starts_with('#') && !line.starts_with(';')) lines.push_back({line, number});
    text.remove_prefix(length);
  }
  return lines;
}

bool is_section(std::string_view line) {
  const std::string_view bare = line.starts_with('[') ? without_comment(line) : "";
  return !bare.empty() && bare.find(']') == bare.size() - 1 &&
         !network::is_ipv6_address(bare.substr(1, bare.size() - 2));
}

HostGroups read_plain_hosts(const std::string& text, const std::string& file) {
  HostGroups hosts;
  std::size_t lines = 0;
  std::size_t named_addresses = 0;
  for_each_line(text, file, [&](std::string_view line, const std::string& place) {
    ++lines;
    if (read_plain_line(line, place, hosts)) ++named_addresses;
  });
  // Each machine would be measured twice at once.
  if (named_addresses > 1 && 2 * named_addresses > lines) {
    fail_at(file, "its lines have both an address and a name; keep one, or write 'NAME ansible_host=ADDRESS'");
  }
  return hosts;
}

HostGroups read_ini_hosts(const std::string& text, const std::string& file) {
  HostGroups hosts;
  Section section;
  std::set<std::string> declared{"all", "ungrouped"};
  for_each_line(text, file, [&](std::string_view line, const std::string& place) {
    if (is_section(line)) {
      section = section_of(line, place);
      hosts.group(section.group, place);
      if (section.kind != "vars") declared.insert(section.group);
    } else if (section.kind == "vars") {
      read_assignment(variable_line(line), place, hosts.group(section.group, place).variables);
    } else if (section.kind == "children") {
      if (!is_group_name(without_comment(line))) fail_at(place, "each line under ':children' is one group's name");
      hosts.add_child(section.group, std::string(without_comment(line)), place);
    } else {
      read_ini_host(line, place, section.group, hosts);
    }
  });
  for (const auto& [name, group] : hosts.groups()) {
    if (declared.contains(name)) continue;
    fail_at(group.place, unknown_name("group", name, {declared.begin(), declared.end()}));
  }
  return hosts;
}

}  // namespace gpuvet::suite
