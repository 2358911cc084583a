#include "results/append_file.hpp"

#include <fcntl.h>

#include <system_error>
#include <utility>

#include "base/error.hpp"
#include "results/append_whole.hpp"

namespace gpuvet::results {

AppendFile::AppendFile(fs::path path) : path_(std::move(path)) {
  std::error_code error;
  fs::create_directories(path_.parent_path(), error);
  if (error) throw std::system_error(error, "cannot create " + path_.parent_path().string());
  const int number = ::open(path_.c_str(), O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0666);
  if (number < 0) throw_errno("cannot write " + path_.string());
  file_ = Descriptor(number);
}

void AppendFile::append(std::string_view bytes) const { append_whole(file_.get(), bytes, path_.native()); }

}  // namespace gpuvet::results
