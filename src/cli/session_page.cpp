#include <fmt/format.h>

#include <exception>

#include "base/shell_words.hpp"
#include "cli/session.hpp"
#include "report/page/run_page.hpp"

namespace gpuvet::cli {

void Session::write_page(const page::Judgement& judged) const {
  const fs::path file = folder() / results::page_file_name;
  try {
    write_by_rename(file, page::document_of(page::run_page(run_, folder(), judged)));
  } catch (const std::exception& error) {
    console_.warn(fmt::format("the report was not written: {}; try again with: gpuvet result report {}", error.what(),
                              shell_quote(folder().string())));
  }
}

}  // namespace gpuvet::cli
