#include "report/sheets/output_file.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include "base/error.hpp"

namespace gpuvet::sheets {

OutputFile::OutputFile(fs::path path)
    : path_(std::move(path)),
      draft_(path_.parent_path() / fmt::format(".{}.{}.partial", path_.filename().string(), ::getpid())),
      file_(::open(draft_.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666)) {
  if (!file_.is_open()) throw_errno("cannot write " + path_.string());
}

OutputFile::~OutputFile() { ::unlink(draft_.c_str()); }

OutputFile& OutputFile::operator<<(std::string_view text) {
  constexpr std::size_t chunk_bytes = std::size_t{256} << 10U;
  held_ += text;
  if (held_.size() >= chunk_bytes) flush();
  return *this;
}

void OutputFile::commit() {
  flush();
  fs::rename(draft_, path_);
}

void OutputFile::flush() {
  write_all(file_.get(), held_, path_.string());
  held_.clear();
}

}  // namespace gpuvet::sheets
