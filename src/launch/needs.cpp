#include "launch/needs.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/environment.hpp"
#include "base/search_path.hpp"
#include "launch/libraries.hpp"
#include "protocol/onnx_runtime.hpp"

namespace gpuvet::launch {
namespace {

/// ONNX Runtime loads a provider from its own folder.
bool has_onnx_provider(const std::string& name) {
  const std::string library = fmt::format("libonnxruntime_providers_{}.so", lower_case(name));
  std::string path = environment_variable("LD_LIBRARY_PATH").value_or("");
  for (const fs::path& folder : onnx_runtime_folders(path).value_or(std::vector<fs::path>())) {
    path += ':' + folder.string();
  }
  const auto file = onnx_runtime_in(path);
  std::error_code error;
  return file ? fs::exists(file->parent_path() / library, error) : loader_finds(library, path);
}

bool is_installed_here(NeedKind kind, const std::string& name) {
  if (kind == NeedKind::program) return find_wrapped_program(name).has_value();
  return kind == NeedKind::python_package ? has_python_package(name) : has_onnx_provider(name);
}

std::string key_of_need(NeedKind kind, const std::string& name) { return fmt::format("{} {}", to_string(kind), name); }

std::string clause_of_lack(const NeedSpec& need, const std::string& name) {
  if (need.kind == NeedKind::program) return name + " is not installed";
  if (need.kind == NeedKind::onnx_provider) return fmt::format("this ONNX Runtime has no {} provider", name);
  return fmt::format("{} needs the Python package {}", need.purpose.empty() ? "it" : printable(need.purpose), name);
}

bool is_waived(const NeedSpec& need, const Json& parameters) {
  if (need.kind == NeedKind::program && !parameters.value("bin_dir", Json()).is_null()) return true;
  bool has_value = false;
  for (const auto& [name, pattern] : need.unless) {
    // Null has no items, and what is not a list is its own only item.
    for (const Json& value : parameters.value(name, Json())) {
      if (!matches_whole(value.is_string() ? value.get<std::string>() : dump_json(value), pattern)) return false;
      has_value = true;
    }
  }
  return has_value;
}

}  // namespace

std::set<std::string> missing_needs(const Workers& workers) {
  std::set<std::pair<NeedKind, std::string>> wanted;
  for (const Worker& worker : workers.all) {
    for (const BenchmarkSpec& benchmark : worker.catalogue.benchmarks) {
      for (const NeedSpec& need : benchmark.needs) {
        for (const std::string& name : need.names) wanted.emplace(need.kind, name);
      }
    }
  }
  std::set<std::string> missing;
  for (const auto& [kind, name] : wanted) {
    if (!is_installed_here(kind, name)) missing.insert(key_of_need(kind, name));
  }
  return missing;
}

std::vector<std::string> unmet_needs(const BenchmarkSpec& benchmark, const Json& parameters,
                                     const std::set<std::string>& missing) {
  std::vector<std::string> clauses;
  for (const NeedSpec& need : benchmark.needs) {
    const auto lacking = std::ranges::find_if(
        need.names, [&](const std::string& name) { return missing.contains(key_of_need(need.kind, name)); });
    if (lacking != need.names.end() && !is_waived(need, parameters)) clauses.push_back(clause_of_lack(need, *lacking));
  }
  return clauses;
}

}  // namespace gpuvet::launch
