#pragma once

#include <string>
#include <vector>

#include "base/files.hpp"
#include "protocol/catalogue.hpp"
#include "report/page/page.hpp"

namespace gpuvet::page {

struct Report {
  Page page;
  /// What could not be read. With any, the page's outcome is `incomplete` or `fail`.
  std::vector<std::string> problems = {};
};

/// Each path is what results::read_fleet takes, a monitor's file, a folder of those, or milabench's run folder.
/// Throws InputError if one does not exist, or if nothing at all can be read.
Report make_report(const std::vector<fs::path>& paths, const std::vector<BenchmarkSpec>& catalogue,
                   bool all_time_lines);

}  // namespace gpuvet::page
