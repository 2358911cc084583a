#pragma once

#include <functional>
#include <string>

#include "monitor/address.hpp"
#include "monitor/exposition.hpp"
#include "monitor/helper.hpp"

namespace gpuvet::monitor {

/// Serves pages to Prometheus, through gpuvet-http.
class Exporter {
 public:
  /// Returns once it listens. Throws InputError if it cannot have the address.
  explicit Exporter(Address address);

  /// With the port that the system chose, if 0 was asked for.
  const Address& address() const { return address_; }

  pollfd watched() const { return server_.watched(); }
  /// Answers a scrape, if one is waiting.
  void update(const std::function<std::string(Spelling)>& page);
  /// None while it serves.
  std::optional<std::string> ending() const { return server_.ending(); }

 private:
  Address address_;
  Helper server_;
};

}  // namespace gpuvet::monitor
