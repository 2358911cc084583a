#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "protocol/catalogue.hpp"
#include "suite/milabench/nodes.hpp"

namespace gpuvet::milabench {

/// What became of each setting. One of `*` or of a parent may suit some entries and not others.
class Fates {
 public:
  /// A setting that no entry takes is an error if `refusal` says why, and else is ignored.
  void add(const Node& setting, const std::string& entry, bool is_taken, const std::string& refusal = {});
  void tell(Problems& problems) const;

 private:
  struct Fate {
    Node setting;
    std::string refusal;
    bool is_taken = false;
    std::vector<std::string> passed_over = {};
  };

  /// By place and key.
  std::map<std::pair<std::string, std::string>, Fate> fates_;
};

/// One entry of the suite, on its way from milabench's settings to ours. All references in it are resolved.
struct Change {
  const Node& entry;
  const BenchmarkSpec& benchmark;
  const Node& settings;
  Fates& fates;
  /// To be merged into the entry.
  Node result = mapping_at(entry.place);
  /// The keys of `settings` that have been looked at.
  std::set<std::string> seen = {};
  /// Whether its figures or its weight are then not the suite's.
  bool alters_work = false;

  /// Null if it is absent or null.
  const Node* setting(const std::string& key);
  /// Records whether the entry can take the setting, and gives that.
  bool takes(const Node& member, bool can_take);

  void set_parameter(const std::string& name, Node value);
  /// As it now stands, but for the benchmark's default. Null if it is not given.
  const Node* parameter(const std::string& name) const;
  /// Those of the entry, or the benchmark's own way to launch, to be changed in place.
  std::vector<Node>& modes();
  void set_variable(const std::string& name, const Node& value);
};

}  // namespace gpuvet::milabench
