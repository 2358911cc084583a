#include "judge/compare/matching.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <functional>
#include <set>

namespace gpuvet::compare {
namespace {

/// A node or a card of one side.
struct Thing {
  std::string node;
  std::string serial = {};
  std::string uuid = {};
  std::size_t slot = 0;
  int rows = 0;
  /// For a card, its node's owner.
  std::size_t home = 0;
  Thing* partner = nullptr;
  std::size_t owner = 0;

  const std::string& id() const { return serial.empty() ? uuid : serial; }
  std::string place() const { return fmt::format("{} GPU {}", node, slot); }
};

using Things = std::map<std::string, Thing>;

/// The slices of a card share its serial number, and so it names none of them. Nor does a row of zeros.
std::string serial_of(const results::NodeDetails& details, std::size_t slot) {
  const std::string& serial = details.gpus[slot].serial;
  const bool is_own = std::ranges::count(details.gpus, serial, &results::GpuDetails::serial) == 1;
  return is_own && serial.find_first_not_of('0') != std::string::npos ? serial : "";
}

Thing card_in(const Side& side, std::size_t row, std::size_t slot) {
  const results::NodeDetails& details = side.visits[row].details;
  return {side.fleet.nodes[row].name, serial_of(details, slot), details.gpus[slot].uuid, slot};
}

std::string key_of(const Thing& card) {
  return fmt::format("{}\n{}", card.node, card.id().empty() ? std::to_string(card.slot) : card.id());
}

/// Pairs those still single that have the same mark, if just one on each side has it. An empty mark pairs none.
void pair_by(Both<Things>& things, const std::function<std::string(const Thing&)>& mark) {
  std::map<std::string, Both<std::vector<Thing*>>> marked;
  for (const bool is_new : {false, true}) {
    for (auto& [key, thing] : things.of(is_new)) {
      if (thing.partner == nullptr) marked[mark(thing)].of(is_new).push_back(&thing);
    }
  }
  for (const auto& [text, both] : marked) {
    if (text.empty() || both.before.size() != 1 || both.after.size() != 1) continue;
    both.before.front()->partner = both.after.front();
    both.after.front()->partner = both.before.front();
  }
}

class Matcher {
 public:
  explicit Matcher(const Both<const Side*>& sides) : sides_(sides) {
    for (const bool is_new : {false, true}) collect(*sides_.of(is_new), nodes_.of(is_new), cards_.of(is_new));
  }

  Matching match() {
    pair_nodes();
    if (std::ranges::none_of(nodes_.before, [](const auto& node) { return node.second.partner != nullptr; })) {
      return unpaired();
    }
    add_owners(nodes_, [](const Thing& node) { return Owner{.label = node.node, .node = node.owner}; });
    pair_cards();
    add_owners(cards_, [](const Thing& card) {
      return Owner{.label = card.place() + (card.serial.empty() ? "" : " (serial " + card.serial + ")"),
                   .node = card.home};
    });
    for (const bool is_new : {false, true}) add_seats(is_new);
    add_moves();
    return std::move(matching_);
  }

 private:
  static void collect(const Side& side, Things& nodes, Things& cards) {
    for (std::size_t row = 0; row < side.visits.size(); ++row) {
      const std::string& name = side.fleet.nodes[row].name;
      ++nodes.try_emplace(name, Thing{.node = name}).first->second.rows;
      for (std::size_t slot = 0; slot < side.visits[row].details.gpus.size(); ++slot) {
        const Thing seen = card_in(side, row, slot);
        Thing& card = cards.try_emplace(key_of(seen), seen).first->second;
        card.slot = std::min(card.slot, slot);
        ++card.rows;
      }
    }
  }

  void pair_nodes() {
    pair_by(nodes_, [](const Thing& node) { return "name " + node.node; });
    // A node that was renamed still has some of its cards.
    std::map<std::string, Thing*> homes;
    for (const auto& [key, card] : cards_.before) homes.try_emplace(card.id(), &nodes_.before.at(card.node));
    homes.erase("");
    for (const auto& [key, card] : cards_.after) {
      const auto home = homes.find(card.id());
      Thing& node = nodes_.after.at(card.node);
      if (home == homes.end() || home->second->partner != nullptr || node.partner != nullptr) continue;
      node.partner = home->second;
      home->second->partner = &node;
    }
    // Each CI job may get another host.
    if (nodes_.before.size() == 1 && nodes_.after.size() == 1) pair_by(nodes_, [](const Thing&) { return "only"; });
  }

  /// Cards can be followed only where both sides know them.
  void drop_one_sided_cards() {
    Both<std::set<std::size_t>> knowing;
    for (const bool is_new : {false, true}) {
      for (auto& [key, card] : cards_.of(is_new)) {
        card.home = nodes_.of(is_new).at(card.node).owner;
        knowing.of(is_new).insert(card.home);
      }
      // An inventory with no GPU left in it is knowledge too.
      const Side& side = *sides_.of(is_new);
      for (std::size_t row = 0; row < side.visits.size(); ++row) {
        if (side.visits[row].details.command.empty() || side.fleet.nodes[row].folder.empty()) continue;
        knowing.of(is_new).insert(nodes_.of(is_new).at(side.fleet.nodes[row].name).owner);
      }
    }
    for (const bool is_new : {false, true}) {
      std::erase_if(cards_.of(is_new), [&](const auto& card) {
        const std::size_t home = card.second.home;
        return matching_.owners[home].rows.of(!is_new) > 0 && !knowing.of(!is_new).contains(home);
      });
    }
  }

  void pair_cards() {
    drop_one_sided_cards();
    for (const auto field : {&Thing::serial, &Thing::uuid}) {
      pair_by(cards_, [&](const Thing& card) {
        return (card.*field).empty() ? "" : fmt::format("{} {}", card.home, card.*field);
      });
      pair_by(cards_, [&](const Thing& card) { return card.*field; });
    }
    pair_by(cards_, [](const Thing& card) { return fmt::format("{} {}", card.home, card.slot); });
    // A new card may be found in the slot that another has left.
    pair_by(cards_, [](const Thing& card) { return std::to_string(card.home); });
  }

  void add_owners(Both<Things>& things, const std::function<Owner(const Thing&)>& describe) {
    for (const bool is_new : {true, false}) {
      for (auto& [key, thing] : things.of(is_new)) {
        const bool has_owner = !is_new && thing.partner != nullptr;
        thing.owner = has_owner ? thing.partner->owner : matching_.owners.size();
        if (!has_owner) matching_.owners.push_back(describe(thing));
        matching_.owners[thing.owner].rows.of(is_new) = thing.rows;
      }
    }
  }

  void add_seats(bool is_new) {
    const Side& side = *sides_.of(is_new);
    for (std::size_t row = 0; row < side.visits.size(); ++row) {
      Seat seat{.node = nodes_.of(is_new).at(side.fleet.nodes[row].name).owner};
      for (std::size_t slot = 0; slot < side.visits[row].details.gpus.size(); ++slot) {
        const auto card = cards_.of(is_new).find(key_of(card_in(side, row, slot)));
        if (card != cards_.of(is_new).end()) seat.cards.push_back(card->second.owner);
      }
      matching_.seats.of(is_new).push_back(std::move(seat));
    }
  }

  void add_moves() {
    using Kind = CardMove::Kind;
    for (const auto& [key, card] : cards_.before) {
      const Thing* now = card.partner;
      if (now == nullptr) {
        matching_.moves.push_back({.kind = Kind::removed, .old_card = card.id(), .old_place = card.place()});
        continue;
      }
      const auto differ = [&](auto field) {
        return !(card.*field).empty() && !(now->*field).empty() && card.*field != now->*field;
      };
      const bool has_serials = !card.serial.empty() && !now->serial.empty();
      const bool is_other = differ(has_serials ? &Thing::serial : &Thing::uuid);
      if (!is_other && card.home == now->home && card.slot == now->slot) continue;
      matching_.moves.push_back(
          {is_other ? Kind::replaced : Kind::moved, card.id(), now->id(), card.place(), now->place()});
    }
    for (const auto& [key, card] : cards_.after) {
      if (card.partner != nullptr) continue;
      matching_.moves.push_back({.kind = Kind::added, .new_card = card.id(), .new_place = card.place()});
    }
  }

  Matching unpaired() const {
    Matching matching{.owners = {{.label = "all nodes"}}, .is_unpaired = true};
    for (const bool is_new : {false, true}) {
      matching.seats.of(is_new).resize(sides_.of(is_new)->visits.size());
      matching.owners.front().rows.of(is_new) = static_cast<int>(sides_.of(is_new)->visits.size());
    }
    return matching;
  }

  Both<const Side*> sides_;
  Both<Things> nodes_;
  Both<Things> cards_;
  Matching matching_;
};

}  // namespace

Matching match(const Both<const Side*>& sides) { return Matcher(sides).match(); }

}  // namespace gpuvet::compare
