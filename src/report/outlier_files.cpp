#include "report/outlier_files.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "base/text.hpp"

namespace gpuvet::report {
namespace {

using judge::MetricRole;
using Metrics = std::vector<std::size_t>;

/// As JSON, which YAML reads as it stands.
std::string in_quotes(const std::string& text) { return dump_json(text); }

/// The benchmark is compared as it is written, so only what follows it is escaped.
std::string escaped(const std::string& name) {
  const std::size_t benchmark = name.find_first_of(":/");
  std::string pattern = name.substr(0, benchmark);
  for (const char c : name.substr(benchmark)) {
    if (std::string_view(R"(\.^$*+?()[]{}|)").find(c) != std::string_view::npos) pattern += '\\';
    pattern += c;
  }
  return pattern;
}

class RuleWriter {
 public:
  RuleWriter(const results::Fleet& fleet, const judge::Outliers& outliers) : fleet_(fleet), outliers_(outliers) {}

  std::string write(const judge::LearnedRules& learned) {
    text_ =
        "# Learned by `gpuvet result outliers`, for `gpuvet result diagnosis` with the baseline beside it.\n"
        "version: v0.12\nsuperbench:\n  rules:\n";
    for (const judge::KeyRules& key : learned.keys) {
      add_checks(key.key, "failure_check", key.required);
      add_checks(key.key, "value", key.optional);
      for (const judge::SlownessRule& rule : key.rules) add_slowness(key, rule);
    }
    return std::move(text_);
  }

 private:
  template <class Predicate>
  Metrics those_of(const Metrics& metrics, const Predicate& is_wanted) const {
    Metrics found;
    std::ranges::copy_if(metrics, std::back_inserter(found),
                         [&](std::size_t metric) { return is_wanted(outliers_.kinds[metric]); });
    return found;
  }

  /// One pattern for each stem, with its ranks. A list that was written before is named again.
  std::string list_of(const Metrics& metrics) {
    const auto [list, is_new] = lists_.try_emplace(metrics, lists_.size() + 1);
    if (!is_new) return fmt::format(" *list{}\n", list->second);
    std::map<std::string, std::vector<std::string>> ranks;
    std::string text = fmt::format(" &list{}\n", list->second);
    for (const std::size_t metric : metrics) {
      const std::string& name = fleet_.metrics[metric].name;
      const std::string& stem = outliers_.kinds[metric].stem;
      if (name == stem) {
        text += fmt::format("        - {}\n", in_quotes(escaped(name) + "$"));
      } else {
        ranks[stem].push_back(name.substr(stem.size() + 1));
      }
    }
    for (const auto& [stem, numbers] : ranks) {
      text += fmt::format("        - {}\n", in_quotes(fmt::format("{}:({})$", escaped(stem), join(numbers, "|"))));
    }
    return text;
  }

  /// Gives its name, which a criterion can hold whatever the key is.
  std::string add_rule(const std::string& key, const char* function, const std::string& criteria,
                       const Metrics& metrics, bool is_stored) {
    std::string name = fmt::format("rule{}", ++rules_);
    text_ += fmt::format("    {}:\n      function: {}\n      criteria: {}\n      categories: {}\n", name, function,
                         in_quotes(criteria), in_quotes(key));
    if (is_stored) text_ += "      store: true\n";
    if (!metrics.empty()) text_ += "      metrics:" + list_of(metrics);
    return name;
  }

  void add_checks(const std::string& key, const char* function, const Metrics& metrics) {
    const std::map<std::string, std::set<MetricRole>> checks{
        {"lambda x:x!=0", {MetricRole::return_code, MetricRole::faults}},
        {"lambda x:x<1", {MetricRole::pass_flag}},
        {"lambda x:x<=0", {MetricRole::speed}}};
    for (const auto& check : checks) {
      const Metrics checked = those_of(metrics, [&](const auto& kind) { return check.second.contains(kind.role); });
      if (!checked.empty()) add_rule(key, function, check.first, checked, false);
    }
  }

  void add_slowness(const judge::KeyRules& key, const judge::SlownessRule& rule) {
    std::vector<std::string> counts;
    for (const Better better : {Better::higher, Better::lower}) {
      const Metrics speeds = those_of(key.speeds, [&](const auto& kind) { return kind.better == better; });
      if (speeds.empty()) continue;
      const std::string criteria = better == Better::higher
                                       ? fmt::format("lambda x:x<-{:.4f}", rule.loss)
                                       : fmt::format("lambda x:x>{:.4f}", rule.loss / (1 - rule.loss));
      counts.push_back(fmt::format("label['{}']", add_rule(key.key, "variance", criteria, speeds, rule.count > 1)));
    }
    if (rule.count == 1) return;
    add_rule(key.key, "multi_rules",
             fmt::format("lambda label:True if {}>={} else False", join(counts, "+"), rule.count), {}, false);
  }

  const results::Fleet& fleet_;
  const judge::Outliers& outliers_;
  std::string text_;
  std::size_t rules_ = 0;
  std::map<Metrics, std::size_t> lists_;
};

}  // namespace

std::string baseline_text(const results::Fleet& fleet, const judge::PeerGroup& group) {
  std::map<std::string_view, double> centres;
  for (std::size_t metric = 0; metric < fleet.metrics.size(); ++metric) {
    if (!results::is_missing(group.norms[metric].centre))
      centres[fleet.metrics[metric].name] = group.norms[metric].centre;
  }
  std::vector<std::string> lines;
  lines.reserve(centres.size());
  for (const auto& [name, centre] : centres) {
    lines.push_back(fmt::format("  {}: {:.6g}", in_quotes(std::string(name)), centre));
  }
  return "{\n" + join(lines, ",\n") + "\n}\n";
}

std::string rules_text(const results::Fleet& fleet, const judge::Outliers& outliers,
                       const judge::LearnedRules& learned) {
  return RuleWriter(fleet, outliers).write(learned);
}

}  // namespace gpuvet::report
