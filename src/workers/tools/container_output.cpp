#include "workers/tools/container_output.hpp"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <fmt/format.h>
#include <pcre2.h>

#include <algorithm>
#include <array>
#include <new>

#include "base/error.hpp"
#include "base/text.hpp"
#include "workers/tools/tool.hpp"

namespace gpuvet::tools {
namespace {

std::string metric_name(std::string text) {
  std::ranges::replace_if(
      text, [](char letter) { return std::string_view("- =/").find(letter) != std::string::npos; }, '_');
  return lower_case(printable(text));
}

/// Other lines may follow the table.
bool is_fambench_row(const std::vector<std::string>& words) {
  constexpr std::array implementations{"OOTB", "OPTIM", "UBENCH"};
  if (words.size() == 7 && parse_number(words[4])) return true;
  return words.size() > 1 && std::ranges::count(implementations, words[1]) > 0;
}

}  // namespace

struct MetricPattern::Compiled {
  std::unique_ptr<pcre2_code, decltype(&pcre2_code_free)> code;
};

MetricPattern::MetricPattern(const std::string& text) {
  const auto refuse = [&](const std::string& reason) {
    return InputError(fmt::format("the pattern '{}' {}", printable(text), reason));
  };
  const std::size_t equals = text.find('=');
  std::vector<std::string> head = split(text.substr(0, equals), ',');
  if (equals == std::string::npos || head.size() > 3 || trim(head.front()).empty()) {
    throw refuse("is not NAME[,UNIT[,higher|lower]]=REGEX");
  }
  head.resize(3);
  metric_ = trim(head[0]);
  unit_ = trim(head[1]);
  better_ = trim(head[2]);
  if (!better_.empty()) parse_better(better_);

  const std::string_view regex = std::string_view(text).substr(equals + 1);
  int error = 0;
  PCRE2_SIZE offset = 0;
  Compiled compiled{
      {pcre2_compile(reinterpret_cast<PCRE2_SPTR>(regex.data()), regex.size(), 0, &error, &offset, nullptr),
       pcre2_code_free}};
  if (!compiled.code) {
    std::array<PCRE2_UCHAR, 256> reason{};
    pcre2_get_error_message(error, reason.data(), reason.size());
    throw refuse(fmt::format("is wrong: {}", reinterpret_cast<const char*>(reason.data())));
  }
  std::uint32_t groups = 0;
  pcre2_pattern_info(compiled.code.get(), PCRE2_INFO_CAPTURECOUNT, &groups);
  if (groups == 0) throw refuse("needs parentheses round the value");
  compiled_ = std::make_shared<const Compiled>(std::move(compiled));
}

std::optional<std::string> MetricPattern::record_in(std::string_view line) const {
  const std::unique_ptr<pcre2_match_data, decltype(&pcre2_match_data_free)> match(
      pcre2_match_data_create_from_pattern(compiled_->code.get(), nullptr), pcre2_match_data_free);
  if (!match) throw std::bad_alloc();
  const int found = pcre2_match(compiled_->code.get(), reinterpret_cast<PCRE2_SPTR>(line.data()), line.size(), 0, 0,
                                match.get(), nullptr);
  if (found == PCRE2_ERROR_NOMATCH) return std::nullopt;
  if (found < 0) throw InputError(fmt::format("the pattern for {} takes too many steps; simplify it", metric_));
  const PCRE2_SIZE* spans = pcre2_get_ovector_pointer(match.get());
  if (found < 2 || spans[2] == PCRE2_UNSET) return std::nullopt;
  const std::string value(trim(line.substr(spans[2], spans[3] - spans[2])));
  return dump_json({{"metric", metric_}, {"value", value}, {"unit", unit_}, {"better", better_}});
}

std::vector<Figure> parse_fambench(std::string_view output) {
  constexpr std::string_view header_start = "benchmark implementation mode config";
  constexpr std::string_view header = "benchmark implementation mode config score units batch_latency_95_sec";
  std::vector<Figure> figures;
  bool is_in_table = false;
  for (const std::string& whole : split(output, '\n')) {
    const std::vector<std::string> words = words_of(whole);
    const std::string line = join(words, " ");
    if (line.starts_with(header_start)) {
      if (line != header) throw UnknownOutput(fmt::format("it has the unknown header '{}'", printable(line)));
      is_in_table = true;
    } else if (is_in_table && is_fambench_row(words)) {
      const auto score = words.size() == 7 ? parse_number(words[4]) : std::nullopt;
      if (!score || *score < 0)
        throw UnknownOutput(fmt::format("the row '{}' does not fit its header", printable(line)));
      figures.push_back({.metric = metric_name(join({words[0], words[1], words[2], words[3], words[5]}, "_")),
                         .value = *score,
                         .unit = printable(words[5]),
                         .better = words[5].ends_with("/s") ? Better::higher : Better::neither});
    }
  }
  if (figures.empty()) throw UnknownOutput("it has no table of scores");
  return figures;
}

std::vector<Figure> parse_ort_models(std::string_view output) {
  constexpr std::string_view marker = "__superbench__ begin ";
  std::vector<Figure> figures;
  std::string model;
  const auto require_result = [&] {
    if (!model.empty()) throw UnknownOutput(fmt::format("it gives no samples a second for {}", printable(model)));
  };
  for (const std::string& whole : split(output, '\n')) {
    const std::string_view line = trim(whole);
    if (line.starts_with(marker)) {
      require_result();
      model = line.substr(marker.size());
    } else if (!model.empty() &&
               (line.starts_with(R"("samples_per_second":)") || line.starts_with(R"("train_samples_per_second":)"))) {
      const std::string_view rest = line.substr(line.find(':') + 1);
      const auto rate = parse_number(trim(rest.substr(0, rest.size() - (rest.ends_with(',') ? 1 : 0))));
      if (!rate || *rate < 0) throw UnknownOutput(fmt::format("the line '{}' has no number", printable(line)));
      const std::string stem = metric_name(std::exchange(model, ""));
      // SuperBench's manual has the first name, and its results have the second.
      for (const char* end : {"_train_throughput", "_throughput"}) {
        figures.push_back({.metric = stem + end, .value = *rate, .unit = "samples/s", .better = Better::higher});
      }
    }
  }
  require_result();
  if (figures.empty()) throw UnknownOutput("it names no model");
  return figures;
}

}  // namespace gpuvet::tools
