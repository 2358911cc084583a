#include "suite/milabench/sizer.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "base/environment.hpp"
#include "base/stats.hpp"
#include "base/text.hpp"

namespace gpuvet::milabench {
namespace {

constexpr std::array sizer_options{"AUTO",     "BATCH_SIZE", "MULT",     "ADD",    "OPTIMIZED",
                                   "MULTIPLE", "POWER",      "CAPACITY", "CONFIG", "SAVE"};
constexpr std::int64_t largest_batch = 1'000'000'000;

Node options_in_environment() {
  Node options = mapping_at("");
  for (const char* name : sizer_options) {
    const std::string variable = fmt::format("MILABENCH_SIZER_{}", name);
    const std::string value = environment_variable(variable.c_str()).value_or("");
    if (!value.empty()) put(options, lower_case(name), word_at(value, variable));
  }
  return options;
}

bool is_on(const Node* option) { return option != nullptr && suite::boolean_of(*option); }

/// "64GiB", "64Go" or "9895 MiB".
double bytes_in(const Node& size) {
  const std::string text = replace_all(lower_case(suite::text_of(size)), " ", "");
  const std::size_t end = std::min(text.find_first_not_of("0123456789."), text.size());
  const std::string unit = text.substr(end);
  const std::size_t power = unit.empty() ? std::string_view::npos : std::string_view("kmgt").find(unit.front());
  const std::string rest = power == std::string_view::npos ? "" : replace_all(unit.substr(1), "o", "b");
  const auto number = parse_number(text.substr(0, end));
  if (!number || (rest != "b" && rest != "ib")) suite::fail_type(size, "a size such as 80GiB");
  return *number * std::pow(rest == "b" ? 1000 : 1024, power + 1);
}

const Node& required(const Node& observation, const char* key) {
  const Node* member = observation.given(key);
  if (member == nullptr) fail_at(observation.place, fmt::format("the observation has no '{}'", key));
  return *member;
}

/// By least squares. None if the memory does not vary.
std::optional<double> fitted_at(double capacity, const std::vector<double>& bytes, const std::vector<double>& batches) {
  double squares = 0;
  double products = 0;
  for (std::size_t index = 0; index < bytes.size(); ++index) {
    squares += (bytes[index] - mean(bytes)) * (bytes[index] - mean(bytes));
    products += (bytes[index] - mean(bytes)) * (batches[index] - mean(batches));
  }
  if (squares == 0) return std::nullopt;
  return mean(batches) + (products / squares * (capacity - mean(bytes)));
}

}  // namespace

bool Sizer::is_in_environment() { return !options_in_environment().children.empty(); }

Sizer::Sizer(const Node& system, Problems& problems) {
  Node options = mapping_at(system.place);
  const Node* all = system.given("options");
  if (const Node* own = all != nullptr ? all->given("sizer") : nullptr) options.children = suite::members_of(*own);
  for (const Node& option : options_in_environment().children) options.set(option);
  std::erase_if(options.children, [&](const Node& option) {
    const bool is_read = option.key != "save" && std::ranges::count(sizer_options, option.key, lower_case) > 0;
    if (!is_read && !option.is_null()) warn_of_ignored(option, problems);
    return !is_read || option.is_null();
  });
  if (!is_on(options.given("auto"))) {
    for (const Node& option : options.children) {
      if (option.key == "auto") continue;
      problems.warn(option.key_place,
                    fmt::format("the sizer's '{}' is ignored, since its 'auto' is not 1", option.key));
    }
    return;
  }
  if (options.given("mult") == nullptr && options.given("add") == nullptr && options.given("batch_size") == nullptr) {
    const Node* capacity = options.given("capacity");
    if (capacity == nullptr && system.given("gpu") != nullptr) capacity = system.given("gpu")->given("capacity");
    const Node* file = options.given("config");
    if (file == nullptr || capacity == nullptr || capacity->text == "All") {
      problems.warn(options.given("auto")->key_place,
                    "the batches stay as they are: to fit them to memory, the sizer needs a file of observations in "
                    "'config', and a 'capacity' such as 80GiB");
      return;
    }
    capacity_bytes_ = bytes_in(*capacity);
    observations_ = read_yaml_file(path_of(*file), problems);
  }
  options_ = std::move(options);
}

std::optional<double> Sizer::observed_batch(const std::string& key) const {
  const Node* own = observations_.given(key);
  const Node* list = own != nullptr ? own->given("observations") : nullptr;
  if (list == nullptr) return std::nullopt;
  const bool takes_fastest = is_on(options_.given("optimized"));
  std::vector<double> bytes;
  std::vector<double> batches;
  std::optional<std::pair<double, double>> fastest;
  for (const Node& observation : suite::items_of(*list)) {
    bytes.push_back(bytes_in(required(observation, "memory")));
    batches.push_back(static_cast<double>(count_of(required(observation, "batch_size"), largest_batch)));
    if (!takes_fastest || bytes.back() >= capacity_bytes_) continue;
    const double rate = suite::number_of(required(observation, "perf"), "a rate", 0, 1e18);
    if (!fastest || rate > fastest->first) fastest = {rate, batches.back()};
  }
  if (takes_fastest) return fastest ? std::optional(fastest->second) : std::nullopt;
  const auto fitted = fitted_at(capacity_bytes_, bytes, batches);
  if (!fitted) return std::nullopt;
  const double nearest = std::max(std::round(*fitted), 1.0);
  if (const Node* power = options_.given("power")) {
    if (power->text != "2") suite::fail_type(*power, "2");
    return std::exp2(std::floor(std::log2(nearest)));
  }
  constexpr std::int64_t usual_multiple = 8;
  const Node* given = options_.given("multiple");
  const auto multiple = static_cast<double>(given != nullptr ? count_of(*given, largest_batch) : usual_multiple);
  return std::floor(nearest / multiple) * multiple;
}

std::optional<Node> Sizer::batch_for(const std::string& key, std::int64_t usual, Problems& problems) const {
  const Node* cause = options_.given("auto");
  if (cause == nullptr) return std::nullopt;
  constexpr auto most = static_cast<double>(largest_batch);
  const Node* factor = options_.given("mult");
  const Node* term = options_.given("add");
  std::optional<double> batch;
  if (factor != nullptr || term != nullptr) {
    const double times = factor != nullptr ? suite::number_of(*factor, "a number that is not negative", 0, most) : 1;
    const double more = term != nullptr ? suite::number_of(*term, "a number", -most, most) : 0;
    batch = std::floor(static_cast<double>(usual) * times) + std::trunc(more);
  } else if (const Node* fixed = options_.given("batch_size")) {
    batch = static_cast<double>(count_of(*fixed, largest_batch));
  } else {
    batch = observed_batch(key);
  }
  if (batch) return word_at(fmt::format("{:.0f}", std::clamp(*batch, 1.0, most)), cause->place);
  problems.warn(cause->place, fmt::format("{} keeps its batch, since the observations give no other", key));
  return std::nullopt;
}

}  // namespace gpuvet::milabench
