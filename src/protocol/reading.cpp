#include "protocol/reading.hpp"

#include "base/json_integer.hpp"
#include "protocol/catalogue.hpp"

namespace gpuvet {

void require_protocol(const Json& document) {
  const int protocol = integer_at<int>(document, "protocol");
  if (protocol != protocol_version) {
    throw InputError(fmt::format("it speaks protocol {}, and this gpuvet speaks {}", protocol, protocol_version));
  }
}

}  // namespace gpuvet
