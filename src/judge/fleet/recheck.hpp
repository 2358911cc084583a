#pragma once

#include <map>
#include <string>
#include <vector>

#include "judge/verdict.hpp"
#include "machine/inventory.hpp"
#include "results/run_record.hpp"

/// A fault that shows only beside other nodes would pass in a run of the bad nodes alone. So its finding names good
/// partners, and a later run that knows of it does not clear the node without some.
namespace gpuvet::judge {

/// For `options.doubted` of a later run: what `verdict`, which is that of the folder `run`, holds against nodes only by
/// comparison. Throws InputError.
Json doubts_in(const Json& verdict, const std::string& run);

/// By the hardware alone: many slow nodes are a group of their own by their figures.
std::string kind_of_node(const machine::Inventory& inventory);
/// Of the nodes that were present, by their names.
using NodeKinds = std::map<std::string, std::string>;

/// Throws InputError.
void add_rechecks(std::vector<Finding>& findings, const results::RunRecord& fleet, const NodeKinds& kinds);

}  // namespace gpuvet::judge
