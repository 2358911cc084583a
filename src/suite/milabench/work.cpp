#include "suite/milabench/work.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "base/shell_words.hpp"
#include "base/text.hpp"
#include "base/units.hpp"

namespace gpuvet::milabench {
namespace {

bool runs_script(const Change& change) { return change.benchmark.name == "command"; }

/// "32" of "auto_batch(32)".
std::optional<std::string> usual_batch_in(const Node& value) {
  constexpr std::string_view start = "auto_batch(";
  if (!value.text.starts_with(start) || !value.text.ends_with(')')) return std::nullopt;
  return std::string(trim(value.text.substr(start.size(), value.text.size() - start.size() - 1)));
}

void refuse_false(const Node& option) {
  if (!option.boolean().value_or(true)) {
    fail_at(option.place, fmt::format("'{}' cannot be false; null leaves an option out", option.key));
  }
}

/// As milabench would start the script.
void append_arguments(Change& change, const Node& argv) {
  const Node* command = change.parameter("command");
  if (command == nullptr) return;
  std::vector<std::string> words;
  std::vector<std::string> last_words;
  for (const Node& option : suite::members_of(argv)) {
    if (option.is_null()) continue;
    refuse_false(option);
    change.takes(option, true);
    std::vector<std::string> values;
    for (const Node& item : list_of(option)) values.push_back(usual_batch_in(item).value_or(suite::text_of(item)));
    if (option.key == "--") {
      last_words = std::move(values);
      continue;
    }
    words.push_back(option.key);
    if (!option.boolean()) words.push_back(join(values, ","));
  }
  std::ranges::move(last_words, std::back_inserter(words));
  Node line = text_at(std::string(trim(suite::shell_text_of(*command))), argv.place);
  for (const std::string& word : words) line.text += ' ' + shell_quote(word);
  change.set_parameter("command", std::move(line));
  change.alters_work = true;
}

/// Gives whether it fixes the batch.
bool take_parameter(Change& change, const std::string& name, Node value) {
  const auto usual = name == "batch_size" ? usual_batch_in(value) : std::nullopt;
  if (usual) value.assign(word_at(*usual, value.place));
  const bool fixes_batch = name == "batch_size" && !usual && !value.is_null();
  change.set_parameter(name, std::move(value));
  change.alters_work = true;
  return fixes_batch;
}

bool take_option(Change& change, const Node& option) {
  const std::string name = parameter_name_of(option.key);
  if (!change.takes(option, change.benchmark.find_parameter(name) != nullptr)) return false;
  refuse_false(option);
  return take_parameter(change, name, option);
}

/// The sizes that differ from OPT-1.3B only in their numbers, which 350m does not.
void take_opt_model(Change& change, const Node& model) {
  struct Shape {
    int width, layers, heads;
  };
  static const std::map<std::string, Shape> shapes{
      {"facebook/opt-125m", {768, 12, 12}},  {"facebook/opt-1.3b", {2048, 24, 32}},
      {"facebook/opt-2.7b", {2560, 32, 32}}, {"facebook/opt-6.7b", {4096, 32, 32}},
      {"facebook/opt-13b", {5120, 40, 40}},  {"facebook/opt-30b", {7168, 48, 56}},
      {"facebook/opt-66b", {9216, 64, 72}}};
  const auto found = shapes.find(suite::text_of(model));
  if (found == shapes.end()) {
    fail_at(model.place, fmt::format("the model '{}' is not built in; give its hidden_size, num_hidden_layers and "
                                     "num_attention_heads under 'parameters'",
                                     model.text));
  }
  const Shape& shape = found->second;
  for (const auto& [name, number] : {std::pair{"hidden_size", shape.width},
                                     {"num_hidden_layers", shape.layers},
                                     {"num_attention_heads", shape.heads}}) {
    take_parameter(change, name, word_at(std::to_string(number), model.place));
  }
}

/// milabench stops after so many windows of `interval`.
void take_voir(Change& change, const Node& voir) {
  for (const Node& part : suite::members_of(voir)) {
    if (!change.takes(part, part.key == "options")) continue;
    const Node* stop = part.given("stop");
    for (const Node& option : suite::members_of(part)) {
      change.takes(option, stop != nullptr && (option.key == "stop" || option.key == "interval"));
    }
    if (stop == nullptr) continue;
    Seconds window{1};
    if (const Node* interval = part.given("interval")) {
      // A bare number counts steps there.
      if (!suite::text_of(*interval).ends_with('s')) suite::fail_type(*interval, "a time such as 1s");
      try {
        window = parse_duration(interval->text);
      } catch (const InputError& error) {
        fail_at(interval->place, error.what());
      }
    }
    constexpr std::int64_t most_windows = 1'000'000;
    const double seconds = window.count() * static_cast<double>(count_of(*stop, most_windows));
    change.set_parameter("duration", word_at(fmt::format("{}", seconds), stop->place));
  }
}

bool take_milabenchs_keys(Change& change) {
  bool fixes_batch = false;
  if (const Node* argv = change.setting("argv")) {
    for (const Node& option : suite::members_of(*argv)) fixes_batch = take_option(change, option) || fixes_batch;
  }
  for (const char* key : {"per_gpu_batch_size", "max_train_steps"}) {
    if (const Node* value = change.setting(key)) fixes_batch = take_option(change, *value) || fixes_batch;
  }
  const Node* model = change.setting("model_name");
  if (model != nullptr && change.takes(*model, change.benchmark.name.starts_with("milabench-opt-"))) {
    take_opt_model(change, *model);
  }
  if (const Node* voir = change.setting("voir")) take_voir(change, *voir);
  return fixes_batch;
}

}  // namespace

std::string parameter_name_of(std::string_view key) {
  static const std::map<std::string, std::string> ours{
      {"b", "batch_size"},          {"mini_batch_size", "batch_size"},    {"train_batch_size", "batch_size"},
      {"lr", "learning_rate"},      {"per_gpu_batch_size", "batch_size"}, {"init_learning_rate", "learning_rate"},
      {"num_batches", "num_steps"}, {"max_train_steps", "num_steps"},     {"no_cuda", "no_gpu"},
      {"img_size", "image_size"}};
  const std::string name = replace_all(key.substr(std::min(key.find_first_not_of('-'), key.size())), "-", "_");
  const auto found = ours.find(name);
  return found == ours.end() ? name : found->second;
}

bool change_work(Change& change) {
  bool fixes_batch = !runs_script(change) && take_milabenchs_keys(change);
  if (const Node* parameters = change.setting("parameters")) {
    for (const Node& member : suite::members_of(*parameters)) {
      const bool is_known = change.benchmark.find_parameter(member.key) != nullptr;
      const std::string refusal = unknown_name("parameter", member.key, change.benchmark.parameter_names());
      change.fates.add(member, change.entry.key, is_known, fmt::format("{}: {}", change.entry.key, refusal));
      if (is_known) fixes_batch = take_parameter(change, member.key, member) || fixes_batch;
    }
  }
  if (const Node* argv = runs_script(change) ? change.setting("argv") : nullptr) append_arguments(change, *argv);
  return fixes_batch;
}

void pass_settings_to_script(Change& change) {
  if (!runs_script(change)) return;
  Json config = Json::object();
  if (const Node* group = change.entry.given("group")) config["group"] = json_of(*group);
  for (const Node& member : change.settings.children) {
    // The launcher knows the plan, and the others are not the script's.
    if (member.key == "plan" || member.key == "parameters" || member.key == "env") continue;
    config[member.key] = json_of(member);
    if (change.seen.insert(member.key).second) change.takes(member, true);
  }
  if (!config.empty()) change.set_variable("MILABENCH_CONFIG", text_at(dump_json(config), change.settings.place));
}

}  // namespace gpuvet::milabench
