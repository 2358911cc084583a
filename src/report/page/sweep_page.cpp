#include "report/page/sweep_page.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "report/page/findings.hpp"
#include "report/page/sweep_charts.hpp"

namespace gpuvet::page {
namespace {

using sharing::Advice;
using sharing::Candidate;
using sharing::Measurement;
using sharing::Recommendation;
namespace quantity = sharing::quantity;

constexpr std::size_t most_panels = 24;
constexpr int most_shown_points = 20;

std::optional<double> as_number(std::optional<std::int64_t> count) {
  return count ? std::optional(static_cast<double>(*count)) : std::nullopt;
}

std::string summary_of(const Advice& advice, const judge::Verdict& verdict) {
  const auto& made = advice.recommendations;
  const auto& target = advice.record.target;
  std::string text;
  if (made.empty()) {
    text = advice.measured.points.empty() ? "No point was measured."
                                          : "The job file's jobs are unlike, so no layouts are compared.";
  } else if (!target) {
    text = "No latency target was given, so nothing is recommended.";
  } else if (made.size() == 1) {
    text = made.front().choice ? fmt::format("Within {}, the best is {}.", to_string(*target), made.front().headline)
                               : made.front().headline + '.';
  } else {
    text = fmt::format("A layout meets {} in {} of {} cases.", to_string(*target),
                       std::ranges::count(made, sharing::Outcome::recommended, &Recommendation::outcome), made.size());
  }
  if (verdict.outcome() == judge::Outcome::fail) return "Wrong answers were found: see the actions first. " + text;
  return verdict.outcome() == judge::Outcome::incomplete ? text + " The sweep is incomplete." : text;
}

Html badge(std::string_view tone, std::string_view word) {
  return html(R"( <span class="status {}">{}</span>)", tone, word);
}

Html recommendation_card(const Advice& advice, const Recommendation& made) {
  Html body;
  for (const std::string& note : made.notes) body += html("<li>{}</li>", note);
  body = html("<ul>{}</ul>", body);
  Html badges;
  if (const auto& choice = made.choice) {
    badges = choice->confirmation == sharing::Confirmation::confirmed
                 ? badge("pass", "confirmed")
                 : badge("warn", choice->second ? "slower the second time" : "not confirmed");
    if (choice->latest().has_too_few_requests(advice.record.target->percentile))
      badges += badge("warn", "few requests");
    Html lines;
    for (const std::string& command : made.setup.commands) lines += html("<code>{}</code>", command);
    if (!made.setup.environment.empty()) lines += html("<code>export {}</code>", made.setup.environment_line());
    body += html(R"(<div class="setup"><p>{}</p>{}</div>)", made.setup.text, lines);
  }
  return html(R"(<article class="card advice {}"><small>{}</small><h3>{}{}</h3>{}</article>)"
              "\n",
              made.choice ? "pass" : "warn", case_name(advice.record, made.ranking.subject), made.headline, badges,
              body);
}

Html recommendation_cards(const Advice& advice) {
  Html cards;
  for (const Recommendation& made : advice.recommendations) {
    if (advice.record.target) cards += recommendation_card(advice, made);
  }
  return cards;
}

/// The best of each layout, and then those that have none.
Bars standings(const Advice& advice, const Recommendation& made) {
  Bars bars{.title = advice.record.target ? "Goodput of the GPU" : "Throughput of the GPU", .unit = "samples/s"};
  std::set<sharing::SweepLayout> shown;
  const auto add = [&](const Candidate& one) {
    if (one.confirmation == sharing::Confirmation::contradicted || !shown.insert(one.layout).second) return;
    shown.insert(one.first.job.layout);
    bars.rows.push_back({sharing::layout_name(one.layout),
                         {one.goodput},
                         fmt::format("batch {}{}", one.first.point.batch_size, one.is_scaled() ? ", estimate" : "")});
  };
  if (made.choice) {
    add(*made.choice);
    bars.rows.back().is_marked = true;
  }
  std::ranges::for_each(made.ranking.candidates, add);
  std::ranges::stable_sort(bars.rows, std::greater{}, &BarRow::values);
  for (const Measurement& one : advice.measured.points) {
    if (one.subject() != made.ranking.subject || !one.is_comparable() || !shown.insert(one.job.layout).second) continue;
    const auto is_ruled_out = [&](const Candidate& other) { return other.first.job.layout == one.job.layout; };
    const auto meets = [&](const Measurement& other) {
      return other.job.key == one.job.key && other.subject() == one.subject() && other.meets_target();
    };
    const char* remark = one.fits() ? "misses the target" : "too large";
    if (std::ranges::any_of(made.ranking.candidates, is_ruled_out)) {
      remark = "ruled out by a second run";
    } else if (std::ranges::any_of(advice.measured.points, meets)) {
      remark = "measured under MIG instead";
    }
    bars.rows.push_back({sharing::layout_name(one.job.layout), {}, remark});
  }
  return bars;
}

Html panel(const std::string& title, const Html& charts) {
  return charts.empty() ? charts : html(R"(<h3 class="panel">{}</h3><div class="charts">{}</div>)", title, charts);
}

template <class Drawing>
Html keep(Page& page, const std::string& owner, const Drawing& drawing) {
  return page.plots.emplace_back(Plot{owner + ' ' + drawing.title, svg_of(drawing)}).svg;
}

Section panels_section(Page& page, std::string title, std::string lead, const std::vector<Panel>& panels) {
  Section section{std::move(title), std::move(lead)};
  if (panels.size() > most_panels) section.lead += fmt::format(" The first {} of {}.", most_panels, panels.size());
  for (std::size_t index = 0; index < std::min(panels.size(), most_panels); ++index) {
    Html charts;
    for (const Chart& chart : panels[index].charts) charts += keep(page, panels[index].title, chart);
    section.body += panel(panels[index].title, charts);
  }
  return section;
}

Section methods_section(Page& page, const Advice& advice) {
  Section section{"Sharing methods",
                  advice.record.target ? "Each layout at its best batch within the target; the recommended one is dark."
                                       : "Each layout at its fastest batch."};
  section.lead +=
      " An estimate is scaled up from fewer tenants. SM partitions share the memory bandwidth that MIG divides.";
  for (const Recommendation& made : advice.recommendations) {
    const std::string name = case_name(advice.record, made.ranking.subject);
    const Bars bars = standings(advice, made);
    Html charts = bars.rows.size() > 1 && !bars.rows.front().values.empty() ? keep(page, name, bars) : Html{};
    if (const auto chart = trade_off(advice, made.ranking.subject)) charts += keep(page, name, *chart);
    section.body += panel(name, charts);
  }
  return section;
}

std::vector<std::string> with_place_headings(const std::vector<std::string>& rest) {
  std::vector<std::string> headings{"Model", "Layout", ">Length", ">Batch", ">Rate"};
  headings.insert(headings.end(), rest.begin(), rest.end());
  return headings;
}

std::vector<Html> with_place_cells(const Advice& advice, const Measurement& one, const std::vector<Html>& rest) {
  std::vector<Html> cells{text_cell(sharing::case_name(advice.record, {one.job.gpu, one.job.model, one.job.workload})),
                          whole_cell(sharing::layout_name(one.job)), number_cell(as_number(one.point.seq_len)),
                          number_cell(as_number(one.point.batch_size)), number_cell(one.point.rate)};
  cells.insert(cells.end(), rest.begin(), rest.end());
  return cells;
}

/// Without the columns that have nothing in them.
Html trimmed_table(Table table, std::vector<std::vector<Html>> rows) {
  for (std::size_t column = table.headings.size(); column-- > 0;) {
    const auto is_empty = [&](const std::vector<Html>& row) { return row[column].text == text_cell("").text; };
    if (!std::ranges::all_of(rows, is_empty)) continue;
    table.headings.erase(table.headings.begin() + static_cast<std::ptrdiff_t>(column));
    for (auto& row : rows) row.erase(row.begin() + static_cast<std::ptrdiff_t>(column));
  }
  for (const auto& row : rows) table.add(row);
  return table.markup();
}

Html remark_cell(const Measurement& one, double percentile) {
  std::vector<std::string_view> words;
  if (!one.fits()) words.emplace_back("too large");
  if (one.fits() && one[quantity::slo_met]) words.emplace_back(one.meets_target() ? "met" : "missed");
  if (one.has_too_few_requests(percentile)) words.emplace_back("few requests");
  if (one.is_second_run) words.emplace_back("second run");
  if (one.is_searched_twice) words.emplace_back(one.is_set_aside ? "set aside" : "better of two searches");
  return text_cell(fmt::format("{}", fmt::join(words, ", ")));
}

Section interference_section(Page& page, const Advice& advice) {
  Section section{"Interference",
                  "A tenant's p99 with its neighbour idle, and then busy with large products and copies."};
  std::vector<std::vector<Html>> rows;
  std::vector<Bars> charts;
  for (const Measurement& one : advice.measured.interference) {
    const auto alone = one[quantity::p99_alone];
    const auto beside = one[quantity::p99_beside];
    const auto factor = one.slowdown();
    rows.push_back(with_place_cells(
        advice, one, {number_cell(alone), number_cell(beside), number_cell(factor), remark_cell(one, 99)}));
    if (!factor) continue;
    const std::string title =
        fmt::format("{}, {}", case_name(advice.record, one.subject()), point_name(one.subject(), one.point));
    const auto found = std::ranges::find(charts, title, &Bars::title);
    Bars& bars =
        found != charts.end() ? *found : charts.emplace_back(Bars{title, "ms", {"alone", "beside a heavy neighbour"}});
    bars.rows.push_back({sharing::layout_name(one.job.layout), {*alone, *beside}, fmt::format("x{:.2f}", *factor)});
  }
  Html drawn;
  for (std::size_t index = 0; index < std::min(charts.size(), most_panels); ++index)
    drawn += keep(page, "interference", charts[index]);
  if (!drawn.empty()) section.body = html(R"(<div class="charts">{}</div>)", drawn);
  section.body +=
      trimmed_table({.name = "interference",
                     .headings = with_place_headings({">p99 alone (ms)", ">p99 beside (ms)", ">Factor", "Remark"}),
                     .shown_rows = most_shown_points},
                    std::move(rows));
  return section;
}

Html notes_list(const Advice& advice) {
  Html items;
  for (const std::string& note : advice.measured.notes) items += html("<li>{}</li>", note);
  return items.empty() ? items : html(R"(<ul class="plain">{}</ul>)", items);
}

Html points_table(const Advice& advice) {
  std::vector<std::vector<Html>> rows;
  for (const Measurement& one : advice.measured.points) {
    std::vector<Html> cells;
    for (const char* name : {quantity::throughput, quantity::goodput, quantity::latency, quantity::latency_p99,
                             quantity::refused, quantity::engine_activity, quantity::memory_used}) {
      cells.push_back(number_cell(one[name]));
    }
    const auto energy = one[quantity::energy_per_sample];
    cells.push_back(number_cell(energy ? std::optional(*energy * 1000) : std::nullopt));
    cells.push_back(remark_cell(one, advice.record.target.value_or(sharing::Slo{}).percentile));
    rows.push_back(with_place_cells(advice, one, cells));
  }
  return trimmed_table(
      {.name = "points",
       .headings = with_place_headings({">Samples/s", ">Goodput", ">Mean (ms)", ">p99 (ms)", ">Refused (%)", ">GRACT",
                                        ">FBUSD (MiB)", ">mJ a sample", "Remark"}),
       .shown_rows = most_shown_points},
      std::move(rows));
}

}  // namespace

void add_sweep(Page& page, const Advice& advice, const judge::Verdict& verdict) {
  judge::Verdict others = verdict;
  std::erase_if(others.findings, sharing::is_told_by_recommendation);
  for (judge::Finding& finding : others.findings) {
    if (finding.status == judge::Status::unchecked && finding.cause.empty()) finding.cause = finding.action;
  }
  page.summary = summary_of(advice, verdict);
  const auto& target = advice.record.target;
  page.sections = {
      {"Actions", "", action_cards(others, false)},
      {"Recommendation",
       target ? fmt::format("The layout and batch that answer the most samples a second within {}.", to_string(*target))
              : "",
       recommendation_cards(advice)},
      {"Left out", "", unchecked_list(others)},
      methods_section(page, advice),
      panels_section(page, "Curves by partition",
                     "Each line is as it was measured, with the tenants that its name counts.",
                     partition_curves(advice)),
      panels_section(page, "Latency CDFs", "The share of the answered requests that took at most so long.",
                     latency_cdfs(advice)),
      interference_section(page, advice),
      {"Points", "Throughput and goodput are of all tenants together, and the rate is each one's.",
       points_table(advice)},
      {"Notes", "", notes_list(advice)}};
}

}  // namespace gpuvet::page
