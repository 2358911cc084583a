#include "monitor/address.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/error.hpp"
#include "base/text.hpp"

namespace gpuvet::monitor {
namespace {

constexpr int dcgm_exporter_port = 9400;
constexpr int highest_port = 65535;

/// "HOST", "HOST:PORT" or ":PORT", where an IPv6 host stands in brackets.
std::optional<Address> split_address(std::string_view text, int usual_port) {
  if (!matches_whole(std::string(text), R"((\[[0-9A-Fa-f:.]+\]|[A-Za-z0-9._-]*)(:[0-9]{1,5})?)")) return std::nullopt;
  const std::size_t colon = text.find(':', text.starts_with('[') ? text.find(']') : 0);
  std::string_view host = text.substr(0, colon);
  if (host.starts_with('[')) host = host.substr(1, host.size() - 2);
  const auto port = colon == std::string_view::npos ? usual_port : parse_integer(text.substr(colon + 1)).value_or(-1);
  if (port < 0 || port > highest_port) return std::nullopt;
  return Address{.host = std::string(host), .port = static_cast<int>(port)};
}

}  // namespace

std::string Address::text() const {
  return host.find(':') == std::string::npos ? fmt::format("{}:{}", host, port) : fmt::format("[{}]:{}", host, port);
}

Address parse_listen_address(std::string_view text) {
  // A bare number is a port. Taken for a host, "0" would mean every interface.
  const bool is_port = matches_whole(std::string(text), "-?[0-9]+");
  auto address = split_address(is_port ? fmt::format(":{}", text) : text, dcgm_exporter_port);
  if (!address) {
    throw InputError(
        fmt::format("'{}' is not an address; write it like 9400, 0.0.0.0:9400 or [::1]:9400", printable(text)));
  }
  if (address->host.empty()) address->host = "127.0.0.1";
  return *address;
}

Url parse_url(std::string_view text) {
  const bool secure = text.starts_with("https://");
  const std::string_view scheme = secure ? "https://" : "http://";
  const std::string_view rest = text.starts_with(scheme) ? text.substr(scheme.size()) : "";
  const std::size_t slash = std::min(rest.find('/'), rest.size());
  const std::string_view path = rest.substr(slash);
  // Not quoted, since it would show the password.
  if (rest.substr(0, slash).find('@') != std::string_view::npos) throw InputError("it cannot hold a user or password");
  const auto address = split_address(rest.substr(0, slash), secure ? 443 : 80);
  const bool plain = std::ranges::all_of(path, [](char letter) { return letter > ' ' && letter <= '~'; });
  if (!address || address->host.empty() || address->port == 0 || !plain) {
    throw InputError(fmt::format("'{}' is not a URL like http://localhost:9400/metrics", printable(text)));
  }
  return {.origin = std::string(scheme) + address->text(), .path = path.size() > 1 ? std::string(path) : "/metrics"};
}

}  // namespace gpuvet::monitor
