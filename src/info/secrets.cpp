#include "info/secrets.hpp"

#include <algorithm>
#include <array>

#include "base/text.hpp"

namespace gpuvet::info {
namespace {

constexpr std::string_view hidden = "<hidden>";

constexpr std::array harmless_options{"cache", "compress",  "data",       "discard",     "errors",
                                      "huge",  "iocharset", "local_lock", "lookupcache", "mountproto",
                                      "proto", "sec",       "subvol",     "xino"};

bool sounds_secret(std::string_view name) {
  const std::string lowered = lower_case(name);
  const auto has = [&](const char* word) { return lowered.find(word) != std::string::npos; };
  return std::ranges::any_of(std::array{"pass", "secret", "token", "cred", "key", "sig", "auth", "pin", "pw"}, has);
}

bool is_plain_number(std::string_view value) {
  if (value.size() > 1 && std::string_view("kmgKMG%").find(value.back()) != std::string_view::npos)
    value.remove_suffix(1);
  return parse_number(value).has_value();
}

}  // namespace

bool is_secret_sysctl(std::string_view name) {
  // A core pattern is a command line, which can hold a crash reporter's token.
  return name.ends_with("_key") || name.ends_with("secret") || name.ends_with("password") || name.ends_with("token") ||
         name == "kernel.core_pattern";
}

std::string public_mount_source(std::string source) {
  const auto authority = source.find("//");
  const auto at = source.rfind('@');
  if (authority != std::string::npos && at != std::string::npos && at > authority) {
    source.replace(authority + 2, at - authority - 2, hidden);
  }
  if (source.find_first_of("=?") != std::string::npos)
    source.replace(source.find_first_of(",?=") + 1, source.size(), hidden);
  return source;
}

std::string public_mount_options(std::string_view options) {
  std::vector<std::string> shown;
  bool in_secret = false;
  for (const std::string& option : split(options, ',')) {
    const auto equals = option.find('=');
    if (equals == std::string::npos) {
      // What follows a password may be the rest of it.
      if (!in_secret) shown.push_back(option);
      continue;
    }
    const std::string name = option.substr(0, equals);
    in_secret = sounds_secret(name);
    const bool harmless = std::ranges::find(harmless_options, name) != harmless_options.end() ||
                          (!in_secret && is_plain_number(option.substr(equals + 1)));
    shown.push_back(harmless ? option : name + '=' + std::string(hidden));
  }
  return join(shown, ",");
}

std::string public_dmidecode(const std::string& text) {
  std::vector<std::string> shown;
  bool in_oem_strings = false;
  for (const std::string& line : split(text, '\n')) {
    if (line.starts_with("Handle ")) in_oem_strings = line.find("DMI type 11,") != std::string::npos;
    if (!in_oem_strings) shown.push_back(line);
  }
  return join(shown, "\n");
}

}  // namespace gpuvet::info
