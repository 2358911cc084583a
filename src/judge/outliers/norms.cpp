#include "judge/outliers/norms.hpp"

#include <algorithm>
#include <span>

#include "judge/outliers/statistics.hpp"

namespace gpuvet::judge::fleet {
namespace {

// All shares here are differences of logarithms.

/// Less than this is never a defect. It is SuperBench's threshold.
constexpr double tolerance = 0.05;
/// For a GPU that is slow in most of a test. Healthy ones differ by about 1.5%, so one that has lost 6% may show 4.5%.
constexpr double gpu_tolerance = 0.035;
/// The slow end of a distribution is less steady than its middle.
constexpr double slow_quarter_tolerance = 0.1;
/// One healthy part in 300,000 lies so many spreads low in a whole test, and a node has about 100 of them.
constexpr double part_reach = 4.5;
/// How much of a part's own offset is not held against its readings, in spreads. They share it, and so it is no
/// evidence that they agree.
constexpr double offset_allowance = 2.5;
/// A reading whose part is otherwise well counts from so many spreads on.
constexpr double reading_reach = 4;
/// A few nodes may agree by luck, so a spread is drawn toward a usual one, as if that came from two more readings.
constexpr double usual_spread = 0.01;
constexpr double usual_part_spread = 0.0075;
constexpr double prior_weight = 2;
/// With fewer nodes the median of one GPU's place is itself noisy, so places that are within `like_places` share one.
constexpr std::size_t min_nodes_by_place = 20;
constexpr double like_places = 0.03;
/// A third slower. Such readings in one test alone are taken for defects, not for the test's noise.
constexpr double gross = 0.35;
/// A gross reading is rare at so many times the distance that strays usually reach.
constexpr double rare_reach = 2.5;
/// Tails are fitted where these shares of the nodes have a worse reading.
constexpr double far_anchor = 0.05;
constexpr double near_anchor = 0.25;

double shrunk(double spread, double freedom, double usual) {
  return std::sqrt((freedom * spread * spread + prior_weight * usual * usual) / (freedom + prior_weight));
}

void append_measured(std::span<const float> values, std::vector<float>& to) {
  for (const float value : values) {
    if (!std::isnan(value)) to.push_back(value);
  }
}

/// nccl-tests print two decimals, so at small sizes one step of a rate is a large share. The time says the same.
bool is_too_coarse(const MetricKind& kind, double centre) {
  return (kind.metric.ends_with("_algbw") || kind.metric.ends_with("_busbw")) && centre < 0.5;
}

struct Column {
  const Speed* speed;
  /// For each node, the logarithm of its speed; later, less the centre. NaN where there is none.
  std::vector<float> logs;
  /// What was taken from the logarithms to keep a float's precision for their differences.
  double origin = 0;
  std::size_t measured = 0;
  double centre = results::missing;
  double spread = 0;
  double freedom = 0;
};

/// A slow reading whose chance waits for the tails of all tests.
struct Pending {
  std::size_t node;
  SlowReading reading;
  double distance;
  double freedom;
};

/// What a test's stray readings say of the tails.
struct Strays {
  /// For each node, in spreads: its worst reading, and its worst that is not gross.
  std::vector<float> worst;
  std::vector<float> worst_mild;
  std::size_t readings = 0;
  std::vector<Pending> pending = {};
};

class TestComparison {
 public:
  TestComparison(const Table& table, const Test& test, const Nodes& group, Comparison& result)
      : table_(table), test_(test), group_(group), result_(result) {}

  Strays run() {
    for (const Series& series : test_.series) add_series(series);
    strays_ = {std::vector<float>(group_.size()), std::vector<float>(group_.size()), columns_.size()};
    if (columns_.empty()) return std::move(strays_);
    shrink_spreads();
    find_levels();
    for (const Column& column : columns_) scan(column);
    result_.parts += parts_.size();
    return std::move(strays_);
  }

 private:
  struct Part {
    std::vector<const Column*> columns;
    /// For each node, the middle of its readings.
    std::vector<robust::Middle> levels;
  };

  bool is_in_gpu() const { return test_.domain == Domain::compute || test_.domain == Domain::memory; }

  Column read(const Speed& speed) {
    Column column{&speed, std::vector<float>(group_.size())};
    for (std::size_t i = 0; i < group_.size(); ++i) {
      const double log = speed.log_at(group_[i]);
      if (!std::isnan(log) && column.measured++ == 0) column.origin = log;
      column.logs[i] = static_cast<float>(log - column.origin);
    }
    if (column.measured >= min_nodes_to_compare) {
      scratch_.clear();
      append_measured(column.logs, scratch_);
      column.centre = column.origin + robust::median(scratch_);
    }
    return column;
  }

  void share_centre(std::vector<Column>& columns) {
    scratch_.clear();
    for (const Column& column : columns) {
      for (const float log : column.logs) {
        if (!std::isnan(log)) scratch_.push_back(static_cast<float>(log + column.origin));
      }
    }
    if (scratch_.size() <= min_nodes_to_compare) return;
    const double shared = robust::median(scratch_);
    for (Column& column : columns) {
      if (!(std::abs(column.centre - shared) > like_places)) column.centre = shared;
    }
  }

  void add_series(const Series& series) {
    std::vector<Column> columns;
    for (const Speed& speed : series) columns.push_back(read(speed));
    std::erase_if(columns, [](const Column& column) { return column.measured == 0; });
    if (is_in_gpu() && group_.size() < min_nodes_by_place) share_centre(columns);
    std::erase_if(columns, [&](const Column& column) {
      if (std::isnan(column.centre) && !test_.is_slow_quarter) result_.too_rare.push_back(column.speed->metric);
      return std::isnan(column.centre) ||
             is_too_coarse(table_.kinds()[column.speed->metric], column.speed->value_of(column.centre));
    });
    if (columns.empty()) return;

    scratch_.clear();
    for (Column& column : columns) {
      const auto centre = static_cast<float>(column.centre - column.origin);
      for (float& log : column.logs) log -= centre;
      append_measured(column.logs, scratch_);
    }
    const auto values = static_cast<double>(scratch_.size());
    const double centres = group_.size() < min_nodes_to_compare ? 1 : static_cast<double>(columns.size());
    // Values lie nearer to their own median than to the true one (Croux and Rousseeuw, 1992).
    const double spread = robust::spread(scratch_) * values / (values - 0.8 * centres);
    for (Column& column : columns) {
      column.spread = spread;
      column.freedom = robust::spread_efficiency * (values - centres);
      columns_.push_back(std::move(column));
    }
  }

  void shrink_spreads() {
    scratch_.clear();
    for (const Column& column : columns_) scratch_.push_back(static_cast<float>(column.spread));
    const double usual = std::max(usual_spread, robust::median(scratch_));
    for (Column& column : columns_) column.spread = shrunk(column.spread, column.freedom, usual);
  }

  void find_levels() {
    for (const Column& column : columns_) {
      parts_[column.speed->part].columns.push_back(&column);
      if (const auto peer = table_.kinds()[column.speed->metric].peer) parts_[*peer].columns.push_back(&column);
    }
    std::vector<float> levels;
    for (auto& [number, part] : parts_) {
      part.levels.assign(group_.size(), {results::missing, results::missing});
      for (std::size_t i = 0; i < group_.size(); ++i) {
        scratch_.clear();
        for (const Column* column : part.columns) {
          if (!std::isnan(column->logs[i])) scratch_.push_back(column->logs[i]);
        }
        if (scratch_.empty()) continue;
        part.levels[i] = robust::middle(scratch_);
        levels.push_back(static_cast<float>(part.levels[i].median()));
        note_level(i, part);
      }
    }
    // The spread overstates the reach of offsets that are bounded; the far quantile gives way to many defects.
    constexpr double normal_95 = 1.96;
    const double by_median = robust::spread(levels);
    const double spread = std::min(by_median, robust::order_statistic(levels, 0.95) / normal_95);
    const double freedom = robust::spread_efficiency * static_cast<double>(levels.size() - 1);
    part_spread_ = shrunk(spread, freedom, usual_part_spread);
    const double least = is_in_gpu() && !test_.is_slow_quarter ? gpu_tolerance : reading_tolerance();
    part_limit_ = std::max(least, part_reach * (1 + prior_weight / freedom) * part_spread_);
  }

  double reading_tolerance() const { return test_.is_slow_quarter ? slow_quarter_tolerance : tolerance; }

  void note_level(std::size_t i, const Part& part) {
    if (test_.is_slow_quarter) return;
    KeyStanding& standing = result_.nodes[i].keys[test_.key];
    const double deviation = std::expm1(part.levels[i].median());
    if (deviation >= standing.deviation) return;
    standing.deviation = deviation;
    const Speed& first = *part.columns.front()->speed;
    const auto peer = table_.kinds()[first.metric].peer;
    standing.gpu = peer && &parts_.at(*peer) == &part ? peer : table_.gpu_of(group_[i], first.metric);
  }

  void scan(const Column& column) {
    const Speed& speed = *column.speed;
    const Part& part = parts_.at(speed.part);
    const bool is_lone = part.columns.size() == 1;
    const double lone_limit = std::max(reading_tolerance(), reading_reach * column.spread);
    const double least_limit = std::min(lone_limit, part_limit_);
    std::size_t ahead = 0;
    for (std::size_t i = 0; i < group_.size(); ++i) {
      const double deficit = -column.logs[i];
      if (std::isnan(deficit)) {
        if (!results::is_missing((*speed.values)[group_[i]])) result_.nodes[i].unmeasured.push_back(speed.metric);
        continue;
      }
      result_.nodes[i].compared += test_.is_slow_quarter ? 0 : 1;
      ahead += deficit < -2 * tolerance ? 1 : 0;
      const bool is_part_slow = -part.levels[i].high > part_limit_;
      if (is_lone || !is_part_slow) {
        const auto distance = static_cast<float>(deficit / column.spread);
        strays_.worst[i] = std::max(strays_.worst[i], distance);
        if (deficit < gross) strays_.worst_mild[i] = std::max(strays_.worst_mild[i], distance);
      }
      if (deficit <= least_limit) continue;
      const double offset = is_lone ? 0 : std::clamp(-part.levels[i].high, 0.0, offset_allowance * part_spread_);
      const double alone = std::max(reading_tolerance(), offset + reading_reach * column.spread);
      const double limit = is_part_slow ? std::min(part_limit_, alone) : alone;
      if (deficit > limit) add_pending(i, column, part, limit, offset);
    }
    if (test_.is_slow_quarter) return;
    result_.norms[speed.metric] = {speed.value_of(column.centre), column.spread,
                                   speed.value_of(column.centre - least_limit)};
    if (ahead >= std::max(min_nodes_to_compare, column.measured / 4)) result_.scattered.push_back(speed.metric);
  }

  void add_pending(std::size_t i, const Column& column, const Part& part, double limit, double offset) {
    const Speed& speed = *column.speed;
    const double deficit = -column.logs[i];
    const auto calm = test_.is_slow_quarter ? std::nullopt : table_.without_stalls(group_[i], speed.metric);
    const SlowReading reading{.test = &test_,
                              .speed = &speed,
                              .deficit = deficit,
                              .chance = 1,
                              .readings = part.columns.size(),
                              .centre = speed.value_of(column.centre),
                              .limit = speed.value_of(column.centre - limit),
                              .is_stall = calm && column.centre - speed.log_of(*calm) <= limit,
                              .is_rare = false};
    strays_.pending.push_back({i, reading, (deficit - offset) / column.spread, column.freedom + prior_weight});
  }

  const Table& table_;
  const Test& test_;
  const Nodes& group_;
  Comparison& result_;
  std::vector<Column> columns_;
  std::map<int, Part> parts_;
  /// Of the parts' levels, and the deficit beyond which a part is slow as a whole.
  double part_spread_ = 0;
  double part_limit_ = 0;
  Strays strays_;
  std::vector<float> scratch_;
};

/// Strays that turn up all over a fleet's tests are noise, so the other tests' tails count for this one too.
robust::Tail tail_of(std::size_t test, const std::vector<Test>& tests, const std::vector<Strays>& all) {
  const Strays& own = all[test];
  std::vector<float> elsewhere(own.worst.size());
  std::size_t readings = 0;
  for (std::size_t other = 0; other < all.size(); ++other) {
    if (other == test || tests[other].is_slow_quarter != tests[test].is_slow_quarter) continue;
    readings += all[other].readings;
    for (std::size_t i = 0; i < elsewhere.size(); ++i) elsewhere[i] = std::max(elsewhere[i], all[other].worst[i]);
  }
  return robust::tail_of_maxima(elsewhere, readings, far_anchor)
      .heavier_of(robust::tail_of_maxima(own.worst_mild, own.readings, far_anchor))
      .heavier_of(robust::tail_of_maxima(own.worst, own.readings, near_anchor));
}

}  // namespace

Comparison compare_speeds(const Table& table, const Nodes& group) {
  Comparison result{std::vector<Norm>(table.kinds().size()),
                    std::vector(group.size(), NodeReadings{.keys = std::vector<KeyStanding>(table.keys().size())})};
  std::vector<Strays> strays;
  for (const Test& test : table.tests()) strays.push_back(TestComparison(table, test, group, result).run());
  for (std::size_t test = 0; test < strays.size(); ++test) {
    if (strays[test].pending.empty()) continue;
    const robust::Tail tail = tail_of(test, table.tests(), strays);
    const double usual_worst = robust::usual_maximum(strays[test].worst_mild, far_anchor);
    for (auto& [node, reading, distance, freedom] : strays[test].pending) {
      reading.chance = tail.limited_to(freedom).chance_beyond(distance);
      reading.is_rare = reading.deficit > gross && distance > rare_reach * std::max(usual_worst, reading_reach);
      result.nodes[node].slow.push_back(reading);
    }
  }
  return result;
}

}  // namespace gpuvet::judge::fleet
