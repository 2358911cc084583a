#pragma once

#include <string>

#include "judge/verdict.hpp"
#include "report/page/markup.hpp"

namespace gpuvet::page {

/// The status, or "ran" or "verified" for a pass that says nothing of speed.
std::string_view status_word(const judge::Finding& finding);
Html status_cell(const judge::Finding& finding);

/// "2 faults and 1 warning"; empty if there is nothing to act on.
std::string tally_text(const judge::Verdict& verdict);

/// A card for each thing to act on, worst first. `names_nodes` is for a fleet.
Html action_cards(const judge::Verdict& verdict, bool names_nodes);
/// What was not checked, and why.
Html unchecked_list(const judge::Verdict& verdict);
Html findings_table(const judge::Verdict& verdict);

/// So that a page with such input has not passed.
judge::Finding unreadable_finding(const std::string& problem);

}  // namespace gpuvet::page
