#include "report/page/page.hpp"

#include <cctype>
#include <set>

#include "base/environment.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "report/page/assets.hpp"

namespace gpuvet::page {
namespace {

constexpr std::size_t longest_file_stem = 120;

std::string file_stem(std::string_view name) {
  std::string stem;
  for (const char letter : lower_case(name)) {
    if (std::isalnum(static_cast<unsigned char>(letter)) != 0 || letter == '_') {
      stem += letter;
    } else if (!stem.empty() && stem.back() != '-') {
      stem += '-';
    }
  }
  if (stem.ends_with('-')) stem.pop_back();
  return stem.empty() ? "plot" : stem.substr(0, longest_file_stem);
}

std::string_view verdict_word(const Page& page) { return page.outcome ? to_string(*page.outcome) : "not judged"; }

}  // namespace

Html Page::draw(const std::string& owner, const std::vector<Chart>& charts) {
  Html drawn;
  for (const Chart& chart : charts) drawn += plots.emplace_back(Plot{owner + ' ' + chart.title, svg_of(chart)}).svg;
  return drawn.empty() ? drawn : html(R"(<div class="charts">{}</div>)", drawn);
}

Html sections_of(const Page& page) {
  Html content;
  for (const Section& section : page.sections) {
    if (section.body.empty()) continue;
    const Html lead = section.lead.empty() ? Html{} : html(R"(<p class="lead">{}</p>)", section.lead);
    content += html("<section><h2>{}</h2>{}\n{}</section>\n", section.title, lead, section.body);
  }
  return content;
}

Html content_of(const Page& page) {
  return html(R"(<header class="verdict {}"><strong>{}</strong><div><h1>{}</h1><p>{}</p></div></header>{}{})",
              page.outcome ? to_string(*page.outcome) : "unchecked", verdict_word(page), page.title, page.summary,
              page.facts, sections_of(page));
}

std::string document_of(const Page& page) {
  return fmt::format(fmt::runtime(assets::html),
                     fmt::arg("title", escaped(fmt::format("{}: {} - gpuvet", page.title, verdict_word(page)))),
                     fmt::arg("style", assets::css), fmt::arg("content", content_of(page).text),
                     fmt::arg("version", escaped(version())), fmt::arg("time", utc_text(unix_time())),
                     fmt::arg("data", page.data.text), fmt::arg("script", assets::js));
}

std::vector<std::string> file_names(const std::vector<Plot>& plots) {
  std::set<std::string> taken;
  std::vector<std::string> names;
  for (const Plot& plot : plots) {
    const std::string stem = file_stem(plot.name);
    std::string name = stem;
    for (int number = 2; !taken.insert(name).second; ++number) name = fmt::format("{}-{}", stem, number);
    names.push_back(name + ".svg");
  }
  return names;
}

}  // namespace gpuvet::page
