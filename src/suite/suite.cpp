#include "suite/suite.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/environment.hpp"
#include "base/text.hpp"
#include "suite/config.hpp"
#include "suite/overrides.hpp"
#include "suite/yaml.hpp"

namespace gpuvet::suite {
namespace {

// Room for the saved form of any suite within SizeLimit, whose aliases are written out.
constexpr std::size_t max_file_bytes = std::size_t{8} << 20U;

}  // namespace

std::vector<std::string> built_in_suites() {
  std::vector<std::string> names;
  std::error_code unreadable;
  for (const fs::directory_entry& file : fs::directory_iterator(share_folder() / "suites", unreadable)) {
    if (file.path().extension() == ".yaml") names.push_back(file.path().stem().string());
  }
  std::ranges::sort(names);
  return names;
}

Node read_suite_file(const fs::path& path, const std::vector<std::string>& overrides, Problems& problems) {
  std::optional<Node> root;
  const auto place_of_line = [&](int line) { return fmt::format("{}:{}", path.string(), line); };
  problems.attempt([&] { root = read_yaml(read_user_text(path, max_file_bytes), place_of_line, problems); });
  if (!root) throw InputError(problems.report());
  for (const std::string& assignment : overrides) {
    problems.attempt([&] { apply_override(*root, assignment, problems); });
  }
  return *std::move(root);
}

Suite load_suite(const fs::path& path, const std::vector<std::string>& overrides,
                 const std::vector<BenchmarkSpec>& catalogue) {
  Problems problems;
  return read_config(read_suite_file(path, overrides, problems), catalogue, problems);
}

fs::path find_suite(const std::string& name_or_path) {
  const fs::path folder = share_folder() / "suites";
  const std::vector<std::string> names = built_in_suites();
  if (std::ranges::find(names, name_or_path) != names.end()) return folder / (name_or_path + ".yaml");
  // A path that cannot be examined is passed on, so that reading it gives the reason.
  std::error_code unknown;
  if (fs::exists(name_or_path, unknown) || unknown) return name_or_path;
  if (name_or_path.find('/') != std::string::npos) fail_at(name_or_path, "no such file");
  throw InputError(unknown_name("suite or file", name_or_path, names) + " The built-in suites are " +
                   join(names, ", "));
}

}  // namespace gpuvet::suite
