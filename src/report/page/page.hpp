#pragma once

#include <optional>
#include <string>
#include <vector>

#include "judge/verdict.hpp"
#include "report/page/chart.hpp"
#include "report/page/markup.hpp"

namespace gpuvet::page {

struct Section {
  std::string title;
  /// How to read it.
  std::string lead;
  /// A section without one is left out.
  Html body;
};

struct Plot {
  /// Any text. Its file is named after it.
  std::string name;
  Html svg;
};

struct Page {
  std::string title;
  /// None if nothing was judged.
  std::optional<judge::Outcome> outcome = {};
  /// What the verdict means here, in a sentence or two.
  std::string summary = {};
  Html facts = {};
  std::vector<Section> sections = {};
  /// Its time lines and curves.
  std::vector<Plot> plots = {};
  /// What only the script reads.
  Html data = {};

  /// Draws the charts, and keeps each as a plot too.
  Html draw(const std::string& owner, const std::vector<Chart>& charts);
};

Html sections_of(const Page& page);
/// The verdict, the facts and the sections.
Html content_of(const Page& page);
/// The whole file.
std::string document_of(const Page& page);

/// For each plot, a different name of letters, digits, '-' and '_' that ends in ".svg".
std::vector<std::string> file_names(const std::vector<Plot>& plots);

}  // namespace gpuvet::page
