#pragma once

#include <string>
#include <string_view>

namespace gpuvet::monitor {

struct Address {
  /// A name, or an address without brackets.
  std::string host;
  int port = 0;

  /// As in a URL: "127.0.0.1:9400" or "[::1]:9400".
  std::string text() const;
};

/// "", "PORT", ":PORT" or "HOST:PORT". What is left out is loopback, and dcgm-exporter's port. Throws InputError.
Address parse_listen_address(std::string_view text);

struct Url {
  /// "http://host:port"
  std::string origin;
  std::string path;
};

/// With no path it is /metrics. Throws InputError.
Url parse_url(std::string_view text);

}  // namespace gpuvet::monitor
