#include "judge/outliers/profiles.hpp"

#include <algorithm>

#include "judge/outliers/statistics.hpp"

namespace gpuvet::judge::fleet {
namespace {

constexpr std::size_t features_per_test = 8;
/// Differences of logarithms: a speed that has changed, and two ratios that are not the same one.
constexpr double changed = 0.05;
constexpr double unlike = 0.1;

constexpr float none = std::numeric_limits<float>::quiet_NaN();

std::vector<float> changes(const Profile& one, const Profile& from, const std::vector<std::size_t>& features) {
  std::vector<float> found;
  found.reserve(features.size());
  for (const std::size_t feature : features) {
    if (const float change = one[feature] - from[feature]; !std::isnan(change)) found.push_back(change);
  }
  return found;
}

/// Spread evenly. A share of a peak says nothing that the speed itself does not.
std::vector<const Series*> sample_of(const Table& table, const Test& test) {
  std::vector<const Series*> usable;
  for (const Series& series : test.series) {
    if (!test.is_slow_quarter && table.kinds()[series.front().metric].unit != "%") usable.push_back(&series);
  }
  std::vector<const Series*> sample(std::min(usable.size(), features_per_test));
  for (std::size_t i = 0; i < sample.size(); ++i) sample[i] = usable[i * usable.size() / sample.size()];
  return sample;
}

}  // namespace

Profiles::Profiles(const Table& table) : profiles_(table.nodes().size()) {
  std::map<Domain, Features> of_each_gpu;
  std::vector<float> logs;
  std::size_t feature = 0;
  for (const Test& test : table.tests()) {
    by_test_.emplace_back();
    for (const Series* series : sample_of(table, test)) {
      for (std::size_t node = 0; node < profiles_.size(); ++node) {
        logs.clear();
        for (const Speed& speed : *series) {
          if (const double log = speed.log_at(node); !std::isnan(log)) logs.push_back(static_cast<float>(log));
        }
        profiles_[node].push_back(logs.empty() ? none : static_cast<float>(robust::middle(logs).high));
      }
      if (series->size() > 1) of_each_gpu[test.domain].push_back(feature);
      by_domain_[test.domain].push_back(feature);
      by_test_.back().push_back(feature++);
    }
  }
  // One bad GPU does slow what all GPUs do together, so that serves only where there is nothing else.
  for (const Domain domain : {Domain::compute, Domain::memory}) {
    if (of_each_gpu.contains(domain)) by_domain_[domain] = of_each_gpu[domain];
  }
  if (!by_domain_.contains(Domain::compute)) by_domain_[Domain::compute] = by_domain_[Domain::other];
  for (const Domain domain : {Domain::memory, Domain::host_link, Domain::peer_link}) by_domain_.try_emplace(domain);
}

Profile Profiles::centre(const Nodes& nodes) const {
  Profile centre(profiles_.front().size(), none);
  std::vector<float> logs;
  for (std::size_t feature = 0; feature < centre.size(); ++feature) {
    logs.clear();
    for (const std::size_t node : nodes) {
      if (!std::isnan(profiles_[node][feature])) logs.push_back(profiles_[node][feature]);
    }
    if (!logs.empty()) centre[feature] = static_cast<float>(robust::median(logs));
  }
  return centre;
}

double Profiles::distance(const Profile& one, const Profile& other) const {
  double most = results::missing;
  for (const Domain domain : {Domain::compute, Domain::memory}) {
    std::vector<float> sizes = changes(one, other, by_domain_.at(domain));
    for (float& size : sizes) size = std::abs(size);
    // Two models may agree in half of their formats.
    if (!sizes.empty()) most = std::fmax(most, robust::order_statistic(sizes, 2.0 / 3));
  }
  return most;
}

Difference Profiles::difference(const Profile& one, const Profile& from) const {
  Difference result;
  double slowest = 0;
  double fastest = 0;
  double compute = 0;
  if (std::vector<float> all = changes(one, from, by_domain_.at(Domain::compute)); !all.empty()) {
    compute = robust::median(all);
    slowest = robust::order_statistic(all, 0.15);
    fastest = robust::order_statistic(all, 0.85);
    result.shape = fastest - slowest;
    result.signs = result.shape > unlike ? 1 : 0;
    result.level = std::abs(compute) > changed ? compute : slowest + fastest;
  }
  for (const Domain domain : {Domain::memory, Domain::host_link, Domain::peer_link}) {
    std::vector<float> all = changes(one, from, by_domain_.at(domain));
    const double level = all.empty() ? 0 : robust::median(all);
    if (std::abs(level) <= changed) continue;
    result.shape += std::min(std::abs(level), std::abs(level - compute));
    result.signs += std::abs(level - compute) > changed ? 1 : 0;
    if (domain == Domain::memory && std::abs(result.level) <= changed) result.level = level;
    slowest = std::min(slowest, level);
    fastest = std::max(fastest, level);
  }
  result.is_mixed = slowest < -unlike && fastest > unlike;
  if (result.is_mixed) result.signs += 2;
  return result;
}

double Profiles::level(const Profile& one, const Profile& from, std::size_t test) const {
  std::vector<float> all = changes(one, from, by_test_[test]);
  return all.empty() ? results::missing : robust::median(all);
}

}  // namespace gpuvet::judge::fleet
