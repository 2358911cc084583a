#include "partition/sweep/work.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "base/text.hpp"
#include "base/units.hpp"
#include "protocol/model_option.hpp"
#include "protocol/parameters.hpp"
#include "suite/problems.hpp"
#include "suite/suite.hpp"

namespace gpuvet::sweep {
namespace {

constexpr std::size_t longest_list = 64;
constexpr std::string_view framework = "pytorch-";

/// MIGProfiler names its text models as Hugging Face does.
struct Alias {
  std::string_view name;
  const char* model;
  /// How it differs from that model, if it does.
  const char* option = nullptr;
};

constexpr const char* cased_vocabulary = "vocab_size=28996";
constexpr std::array<Alias, 5> aliases{{{"bert-base-cased", "bert-base", cased_vocabulary},
                                        {"bert-large-cased", "bert-large", cased_vocabulary},
                                        {"distilbert-base-cased", "distilbert", cased_vocabulary},
                                        {"distilbert-base", "distilbert"},
                                        {"xlnet-base-cased", "xlnet-base"}}};

const Alias* find_alias(const Given& model) {
  const auto* alias = std::ranges::find(aliases, lower_case(model.word), &Alias::name);
  return alias == aliases.end() ? nullptr : alias;
}

bool is_model(const BenchmarkSpec& spec) { return spec.type == "model" && spec.name.starts_with(framework); }

/// With only the parameters of its shape, which are all that a tenant takes. Every model has the others.
BenchmarkSpec shape_of(BenchmarkSpec model, const std::vector<BenchmarkSpec>& catalogue) {
  std::erase_if(model.parameters, [&](const ParameterSpec& parameter) {
    return parameter.name != "num_classes" && std::ranges::all_of(catalogue, [&](const BenchmarkSpec& other) {
             return !is_model(other) || other.find_parameter(parameter.name) != nullptr;
           });
  });
  return model;
}

BenchmarkSpec find_model(const Given& model, const std::vector<BenchmarkSpec>& catalogue) {
  const Alias* alias = find_alias(model);
  std::string name = alias != nullptr ? alias->model : lower_case(model.word);
  if (name.starts_with(framework)) name.erase(0, framework.size());
  std::vector<std::string> names;
  for (const BenchmarkSpec& spec : catalogue) {
    if (is_model(spec) && names.emplace_back(spec.name.substr(framework.size())) == name) {
      return shape_of(spec, catalogue);
    }
  }
  if (name.ends_with(".pt") || name.ends_with(".pt2")) {
    suite::fail_at(model.place, fmt::format("name a model's file as in: --model custom --model-option model_file={}",
                                            printable(model.word)));
  }
  suite::fail_at(model.place, unknown_name("model", model.word, names));
}

std::string benchmark_of(const Given& workload) {
  const std::string name = lower_case(workload.word);
  if (name == "inference" || name == "infer" || name == inference) return inference;
  if (name == "training" || name == "train" || name == training) return training;
  if (name == "serve" || name == serving) return serving;
  suite::fail_at(workload.place, unknown_name("workload", workload.word, {"inference", "training", "serving"}));
}

/// In each, the largest is about where a whole GPU gains no more.
Json usual_batch_sizes(const Work& work) {
  if (work.parameters.value("no_gpu", false)) return {1, 2, 4};
  if (work.benchmark == training) return {32, 64, 128, 256};
  if (work.benchmark == serving) return {1, 8, 32};
  return {1, 2, 4, 8, 16, 32, 64};
}

/// A time may have a unit, and has its parameter's without one.
std::string in_own_unit(const std::string& parameter, const std::string& word) {
  if (parse_number(word) || (parameter != "max_wait" && parameter != "measure_time")) return word;
  return fmt::format("{}", parse_duration(word).count() * (parameter == "max_wait" ? 1000 : 1));
}

void add_model_option(Work& work, const BenchmarkSpec& model, const std::string& option) {
  const ModelOption parsed = ModelOption::parse(option);
  const std::string& key = parsed.key;
  if (key == "batch_size" || work.parameters.contains(key)) {
    throw InputError(fmt::format("'{}' is not part of the model's shape; see --help for its flag", key));
  }
  parsed.value_in(model);
  Json options = Json::array();
  for (const std::string& earlier : field_or<std::vector<std::string>>(work.parameters, "model_options")) {
    if (!earlier.starts_with(key + "=")) options.push_back(earlier);
  }
  options.push_back(option);
  work.parameters["model_options"] = options;
}

/// Left to the worker, every job would fail, perhaps after the GPU has been split.
void require_model_options(const Work& work, const BenchmarkSpec& model, const std::string& place) {
  const auto options = field_or<std::vector<std::string>>(work.parameters, "model_options");
  for (const ParameterSpec& parameter : model.parameters) {
    const auto sets_it = [&](const std::string& option) { return option.starts_with(parameter.name + "="); };
    if (parameter.required && std::ranges::none_of(options, sets_it)) {
      suite::fail_at(place, fmt::format("{} needs --model-option {}=...", work.model, parameter.name));
    }
  }
}

/// Left to the worker, one length too many would cost every job all of its points.
void require_positions(const Work& work, const BenchmarkSpec& model, const std::string& place) {
  const std::string key = "max_position_embeddings";
  if (model.find_parameter(key) == nullptr) return;
  Json most = with_defaults(model, Json::object()).at(key);
  for (const std::string& option : field_or<std::vector<std::string>>(work.parameters, "model_options")) {
    if (const ModelOption parsed = ModelOption::parse(option); parsed.key == key) most = parsed.value_in(model);
  }
  if (const Json& longest = work.parameters.at("seq_len").back(); longest > most) {
    suite::fail_at(place,
                   fmt::format("{} has positions for {} tokens, not for {}; shorten them, or add --model-option {}={}",
                               work.model, dump_json(most), dump_json(longest), key, dump_json(longest)));
  }
}

void apply(Work& work, const BenchmarkSpec& benchmark, const BenchmarkSpec& model, const Setting& setting) {
  if (setting.parameter == "model_options") {
    for (const std::string& option : setting.words) add_model_option(work, model, option);
    return;
  }
  const std::string name = setting.parameter == "batch_size" ? work.batch_parameter() : setting.parameter;
  std::vector<std::string> words = setting.words;
  for (std::string& word : words) word = in_own_unit(name, word);
  Json value = parse_parameter(*benchmark.find_parameter(name), words);
  if (value.is_array()) {
    auto& values = value.get_ref<Json::array_t&>();
    std::sort(values.begin(), values.end());
    values.erase(std::unique(values.begin(), values.end()), values.end());
  }
  if (name == "transport" && value == "http" && work.is_of_text) {
    throw InputError(fmt::format("requests over HTTP are JPEG images, which {} does not take", work.model));
  }
  work.parameters[name] = value;
}

}  // namespace

bool Work::takes(const Setting& setting) const {
  if (setting.parameter == "seq_len") return is_of_text;
  return setting.parameter == "batch_size" || parameters.contains(setting.parameter);
}

bool Work::searches() const {
  return benchmark == serving && parameters.at("rate").empty() && !parameters.at("slo").is_null() &&
         !parameters.value("neighbour", false);
}

std::size_t Work::points() const {
  const auto count = [&](const char* name) { return std::max<std::size_t>(parameters.value(name, Json()).size(), 1); };
  return count(batch_parameter()) * count("seq_len") * count("rate");
}

std::vector<std::string> listed_words(const std::vector<std::string>& words, const std::string& place) {
  std::string all = join(words, ",");
  std::ranges::replace(all, ' ', ',');
  std::vector<std::string> listed = split(all, ',');
  std::erase(listed, "");
  if (listed.empty() && !words.empty()) suite::fail_at(place, "it needs a value");
  if (listed.size() > longest_list) {
    suite::fail_at(place, fmt::format("a list has at most {} values, and this has {}", longest_list, listed.size()));
  }
  return listed;
}

Work make_work(const Given& model, const Given& workload, const std::vector<Setting>& settings,
               const std::vector<BenchmarkSpec>& catalogue) {
  const BenchmarkSpec shape = find_model(model, catalogue);
  const BenchmarkSpec& benchmark = suite::find_benchmark(benchmark_of(workload), catalogue);
  const std::string name = shape.name.substr(framework.size());
  Work work{.model = name,
            .benchmark = benchmark.name,
            .parameters = with_defaults(benchmark, {{"model", name}, {"allow_too_large", true}}),
            .is_of_text = shape.find_parameter("seq_len") != nullptr};
  if (const Alias* alias = find_alias(model); alias != nullptr && alias->option != nullptr) {
    add_model_option(work, shape, alias->option);
  }
  for (const Setting& setting : settings) {
    try {
      if (work.takes(setting)) apply(work, benchmark, shape, setting);
    } catch (const InputError& error) {
      suite::fail_at(setting.place, error.what());
    }
  }
  require_model_options(work, shape, model.place);
  const auto lengths = std::ranges::find(settings.rbegin(), settings.rend(), "seq_len", &Setting::parameter);
  require_positions(work, shape, lengths != settings.rend() ? lengths->place : model.place);
  if (std::ranges::find(settings, "batch_size", &Setting::parameter) == settings.end()) {
    work.parameters[work.batch_parameter()] = usual_batch_sizes(work);
  }
  return work;
}

Work beside_neighbour(Work work) {
  for (const char* name : {work.batch_parameter(), "seq_len", "rate"}) {
    if (work.parameters.value(name, Json()).size() > 1) work.parameters[name] = Json::array({work.parameters[name][0]});
  }
  work.parameters["neighbour"] = true;
  return work;
}

}  // namespace gpuvet::sweep
