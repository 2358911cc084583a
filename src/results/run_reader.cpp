#include "results/run_reader.hpp"

#include <fmt/format.h>

#include "base/file_error.hpp"
#include "base/text.hpp"

namespace gpuvet::results {

void RunReader::keep(const fs::path& root, RunRecord record) {
  root_ = root;
  record_ = std::move(record);
  places_.clear();
  for (std::size_t place = 0; place < record_.nodes.size(); ++place) places_[record_.nodes[place]] = place;
}

const RunRecord& RunReader::record_of(const FleetNode& node) {
  if (root_.empty() || node.run != root_) keep(node.run, read_record(node.run));
  return record_;
}

NodeRun RunReader::load(const FleetNode& node) {
  if (!record_of(node).is_fleet()) return {.run = load_run(root_, record_), .was_surveyed = true};
  const auto place = places_.find(node.name);
  if (place == places_.end()) {
    throw FileError(root_, fmt::format("the run has no node '{}'", printable(node.name)));
  }
  return load_node(root_, record_, place->second);
}

}  // namespace gpuvet::results
