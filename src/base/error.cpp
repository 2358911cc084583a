#include "base/error.hpp"

#include <cerrno>
#include <system_error>

namespace gpuvet {

void throw_errno(const std::string& action) { throw std::system_error(errno, std::generic_category(), action); }

}  // namespace gpuvet
