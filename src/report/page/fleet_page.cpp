#include "report/page/fleet_page.hpp"

#include <algorithm>
#include <map>

#include "base/error.hpp"
#include "base/stats.hpp"
#include "base/text.hpp"
#include "judge/fleet/node_verdict.hpp"
#include "machine/memory_allowance.hpp"
#include "report/page/findings.hpp"
#include "report/page/packed_values.hpp"
#include "report/page/readings.hpp"
#include "report/page/run_page.hpp"

namespace gpuvet::page {
namespace {

using judge::Status;

/// Mail servers commonly take 10 MB. The rest is for the styles, the scripts and whatever else was asked for.
constexpr std::size_t most_page_bytes = 9'300'000;
constexpr std::size_t finding_bytes = 1'000'000;
/// For the nodes' own charts, where the values leave less than this or more than the next.
constexpr std::size_t least_node_bytes = 300'000;
constexpr std::size_t most_node_bytes = 4'000'000;
/// After this many nodes, only those that did not pass get their own charts.
constexpr std::size_t most_passed_nodes = 16;

std::size_t count_with(const JudgedFleet& judged, Status status) {
  return static_cast<std::size_t>(std::ranges::count(judged.outliers.nodes, status, &judge::NodeStanding::status));
}

std::string summary_of(const JudgedFleet& judged) {
  std::vector<std::string> parts;
  for (const auto& [status, words] : {std::pair{Status::fail, "failed"},
                                      {Status::error, "incomplete"},
                                      {Status::warn, "with a warning"},
                                      {Status::unchecked, "not judged"},
                                      {Status::pass, "passed"}}) {
    if (const std::size_t count = count_with(judged, status); count > 0) {
      parts.push_back(fmt::format("{} {}", fmt::group_digits(count), words));
    }
  }
  const bool is_whole = judged.fleet.problems.empty();
  return fmt::format("{}. Each node is held against the nodes of like hardware.{}", join(parts, ", "),
                     is_whole ? "" : " Some of the input could not be read.");
}

Html facts_of(const JudgedFleet& judged) {
  std::vector<std::string> groups;
  groups.reserve(judged.outliers.groups.size());
  for (const judge::PeerGroup& group : judged.outliers.groups) {
    groups.push_back(fmt::format("{} ({})", group.name, fmt::group_digits(group.nodes.size())));
  }
  std::map<std::string, std::size_t> drivers;
  for (const results::NodeDetails& details : judged.details) {
    if (const auto found = details.settings.find("driver"); found != details.settings.end()) ++drivers[found->second];
  }
  std::vector<std::string> versions;
  versions.reserve(drivers.size());
  for (const auto& [version, count] : drivers) versions.push_back(fmt::format("{} ({})", version, count));
  return fact_list({{"Groups", printable(join(groups, ", "))},
                    {"Drivers", printable(join(versions, ", "))},
                    {"Benchmarks", std::to_string(judged.outliers.keys.size())},
                    {"Metrics", fmt::format("{}", fmt::group_digits(judged.fleet.metrics.size()))}});
}

Reading reading_of(const judge::MetricKind& kind, std::string part, double value, double quantile = 0.5) {
  // A model's name stands between the key and the metric.
  const std::string metric = kind.key.empty() ? kind.stem : kind.stem.substr(kind.key.size() + 1);
  return {kind.key, metric, std::move(part), value, kind.unit, quantile};
}

std::vector<Reading> group_readings(const JudgedFleet& judged, const judge::PeerGroup& group) {
  std::vector<Reading> readings;
  for (std::size_t index = 0; index < judged.fleet.metrics.size(); ++index) {
    std::vector<double> values;
    for (const std::size_t node : group.nodes) {
      if (const double value = judged.fleet.metrics[index].values[node]; can_be_drawn(value)) values.push_back(value);
    }
    if (values.empty()) continue;
    const judge::MetricKind& kind = judged.outliers.kinds[index];
    readings.push_back(reading_of(kind, "highest", std::ranges::max(values), 1));
    readings.push_back(reading_of(kind, "lowest", std::ranges::min(values), 0));
    readings.push_back(reading_of(kind, "median", median(values)));
  }
  return readings;
}

std::vector<Reading> node_readings(const JudgedFleet& judged, std::size_t node) {
  std::vector<Reading> readings;
  for (std::size_t index = 0; index < judged.fleet.metrics.size(); ++index) {
    const judge::MetricKind& kind = judged.outliers.kinds[index];
    const std::string rank = kind.rank ? fmt::format("rank {}", *kind.rank) : "";
    readings.push_back(
        reading_of(kind, kind.gpu ? fmt::format("GPU {}", *kind.gpu) : rank, judged.fleet.metrics[index].values[node]));
  }
  return readings;
}

using FindingsByNode = std::multimap<std::string_view, const judge::Finding*>;

/// A node that the fleet's verdict faults must not be shown to pass, though it found nothing by itself.
Page share_of_fleet_page(const results::NodeRun& node, const fs::path& root, const FindingsByNode& faults) {
  judge::Verdict verdict{judge::judge_node(node)};
  std::erase_if(verdict.findings, [](const judge::Finding& one) { return one.status >= Status::warn; });
  const auto [first, last] = faults.equal_range(node.run.record.node);
  std::transform(first, last, std::back_inserter(verdict.findings), [](const auto& one) { return *one.second; });
  return run_page(node.run, root, {results::with_disagreements(node.run.node), std::move(verdict)}, false);
}

/// All that its own run's page has; of another tool's results, what the names and the monitor give.
Page node_page(const JudgedFleet& judged, std::size_t place, results::RunReader& runs, const FindingsByNode& faults) {
  const results::FleetNode& node = judged.fleet.nodes[place];
  Page page;
  try {
    if (!judged.details[place].command.empty()) {
      const results::NodeRun own = runs.load(node);
      if (runs.record_of(node).is_fleet()) return share_of_fleet_page(own, node.run, faults);
      if (own.run.record.node == node.name) return run_page(own.run, node.run, judgement_of(own.run, node.run));
    }
  } catch (const InputError& error) {
    page.sections.push_back({"Its own run", "", html("<p><b>Not read</b> {}</p>", error.what())});
  }
  const std::vector<Reading> readings = node_readings(judged, place);
  if (!node.folder.empty()) page.sections.push_back(timeline_section(page, node.name, read_node_monitor(node.folder)));
  page.sections.push_back({"Curves", curves_lead, page.draw(node.name, sweep_curves(readings))});
  page.sections.push_back({"Peer copies", matrices_lead, peer_matrices(readings)});
  return page;
}

void add_node_pages(Page& page, const JudgedFleet& judged, bool all_time_lines, results::RunReader& runs) {
  FindingsByNode faults;
  for (const judge::Finding& finding : judged.outliers.verdict.findings) {
    const bool is_of_link = !finding.peer.empty() && finding.device.empty();
    if (finding.status >= Status::warn && !is_of_link) faults.emplace(finding.node, &finding);
  }
  std::size_t used = page.data.text.size();
  for (const Section& section : page.sections) used += section.body.text.size();
  std::size_t room = std::clamp(most_page_bytes - std::min(used, most_page_bytes), least_node_bytes, most_node_bytes);
  std::size_t shown = 0;
  for (const std::size_t place : worst_nodes_first(judged)) {
    const results::FleetNode& node = judged.fleet.nodes[place];
    if (room == 0 || (++shown > most_passed_nodes && judged.outliers.nodes[place].status == Status::pass)) {
      if (all_time_lines && !node.folder.empty()) page.draw(node.name, charts_of(read_node_monitor(node.folder)));
      continue;
    }
    Page own = node_page(judged, place, runs, faults);
    std::ranges::move(own.plots, std::back_inserter(page.plots));
    const Html content = html(
        R"(<script type="text/html" id="node-{}">{}</script>)", place,
        own.outcome ? html(R"(<div class="own"><h2>Its own run</h2>{}</div>)", content_of(own)) : sections_of(own));
    room -= std::min(room, content.text.size());
    if (room > 0) page.data += content;
  }
}

/// A script element ends at "</script", and JSON has '<' only in its strings.
Html as_script(const Json& data) {
  std::string text;
  for (const char letter : dump_json(data)) letter == '<' ? text += "\\u003c" : text += letter;
  return {R"(<script type="application/json" id="fleet-data">)" + text + "</script>\n"};
}

Html placeholder(const char* id) {
  return html(R"(<div id="{}"><noscript>This needs JavaScript.</noscript></div>)", id);
}

void require_room_for_page(const results::Fleet& fleet) {
  // A value's three letters are in the data, the page and the document, each of which grows by doubling.
  constexpr double bytes_a_value = 12;
  constexpr double bytes_a_node = 1500;
  double bytes = bytes_a_node * static_cast<double>(fleet.nodes.size());
  for (const results::FleetMetric& metric : fleet.metrics) {
    bytes += bytes_a_value *
             static_cast<double>(std::ssize(metric.values) - std::ranges::count_if(metric.values, results::is_missing));
  }
  const machine::MemoryAllowance allowance(0.9);
  if (allowance.covers(bytes)) return;
  throw InputError(fmt::format("a page of {} by {} would be beyond {}; allow it more, or give it fewer nodes at a time",
                               counted(fleet.nodes.size(), "node"), counted(fleet.metrics.size(), "metric"),
                               allowance.text()));
}

}  // namespace

Page fleet_page(const JudgedFleet& judged, bool all_time_lines, results::RunReader runs,
                const std::vector<Section>& more) {
  require_room_for_page(judged.fleet);
  const judge::Verdict& verdict = judged.outliers.verdict;
  const auto& nodes = judged.fleet.nodes;
  Page page{.title = nodes.size() == 1 ? nodes.front().name : count_text(nodes.size(), "node"),
            .outcome = verdict.outcome(),
            .summary = summary_of(judged),
            .facts = facts_of(judged)};
  page.sections = {
      {"Actions", "", action_cards(verdict, true)},
      {"Nodes",
       "The squares are all nodes by name, and the table has the worst first. A cell is how far the node's slowest "
       "part is from its group's median; below zero is slower. Choose a node or a cell for its GPUs and figures.",
       placeholder("heat-map")},
      {"Figures",
       "Each speed against its group. No reading up to the limit counts against a part, and a single one "
       "beyond it may be noise. Choose a name for its distribution.",
       placeholder("fleet-figures")},
      {"Findings", "", placeholder("fleet-findings")}};
  page.sections.insert(page.sections.begin() + 2, more.begin(), more.end());
  // The groups come largest first, and the curves of a few tell more than those of many.
  constexpr std::size_t most_drawn_groups = 4;
  const auto& groups = judged.outliers.groups;
  for (std::size_t index = 0; index < std::min(groups.size(), most_drawn_groups); ++index) {
    const std::vector<Reading> readings = group_readings(judged, groups[index]);
    const std::string tail = groups.size() > 1 ? ": " + groups[index].name : "";
    page.sections.push_back({"Curves" + tail, curves_lead, page.draw(groups[index].name, sweep_curves(readings))});
    page.sections.push_back(
        {"Peer copies" + tail, std::string("The median node. ") + matrices_lead, peer_matrices(readings)});
  }

  PackedValues values = pack_values(judged.fleet);
  Json data = fleet_data(judged, finding_bytes);
  data["values"] = std::move(values.index);
  page.data = as_script(data);
  page.data.text += R"(<script type="text/plain" id="fleet-values">)" + values.letters + "</script>\n";
  add_node_pages(page, judged, all_time_lines, runs);
  return page;
}

}  // namespace gpuvet::page
