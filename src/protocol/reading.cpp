#include "protocol/reading.hpp"

#include "protocol/catalogue.hpp"

namespace gpuvet {

void require_protocol(const Json& document) {
  const int protocol = document.at("protocol").get<int>();
  if (protocol != protocol_version) {
    throw InputError(fmt::format("it speaks protocol {}, and this gpuvet speaks {}", protocol, protocol_version));
  }
}

}  // namespace gpuvet
