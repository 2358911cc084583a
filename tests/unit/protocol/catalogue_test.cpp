#include "protocol/catalogue.hpp"

#include <gmock/gmock.h>

#include "base/error.hpp"
#include "base/files.hpp"
#include "protocol/parameters.hpp"

namespace gpuvet {
namespace {

using namespace std::string_literals;
using testing::HasSubstr;
using testing::ThrowsMessage;

BenchmarkSpec read(const Json& benchmark) {
  const Json document{{"protocol", 1}, {"worker", "w"}, {"executable", "w"}, {"benchmarks", Json::array({benchmark})}};
  return catalogue_from_json(document).benchmarks.at(0);
}

std::string refusal(const ParameterSpec& parameter, const std::vector<std::string>& words) {
  try {
    return "accepted as " + parse_parameter(parameter, words).dump();
  } catch (const InputError& error) {
    return error.what();
  }
}

TEST(Catalogue, NothingOfAWorkersDeclarationsIsLostInReading) {
  for (const char* worker : {"cuda", "blas"}) {
    const auto file = fs::path(GPUVET_SOURCE_DIR) / "src/workers" / worker / "catalogue.json";
    const Json written = Json::parse(read_user_text(file, 1'000'000));
    Catalogue catalogue = catalogue_from_json(written);
    for (std::size_t i = 0; i < catalogue.benchmarks.size(); ++i) {
      // Less the common ones, which come last.
      catalogue.benchmarks[i].parameters.resize(written.at("benchmarks").at(i).at("parameters").size());
    }
    EXPECT_EQ(to_json(catalogue), written);
  }
}

TEST(Catalogue, ABenchmarkGetsTheCommonParametersUnlessItHasItsOwn) {
  const auto benchmark = read(Json::parse(R"({"name": "b", "parameters": [{"name": "duration", "default": "long"}]})"));
  const Json values = with_defaults(benchmark, Json::object());
  EXPECT_EQ(values.at("duration"), "long");
  EXPECT_EQ(values.at("run_count"), 1);
}

TEST(Catalogue, ANameThatCouldNotBeAFolderOrAMetricsPrefixIsRefused) {
  for (const auto& name : {""s, ".."s, "a/b"s, "a:b"s, "a b"s, "a\0/b"s, std::string(101, 'a')}) {
    EXPECT_THROW(read({{"name", name}}), InputError) << name;
  }
}

TEST(Catalogue, MistakesAreNamed) {
  EXPECT_THAT([] { read({{"summary", "s"}}); }, ThrowsMessage<InputError>(HasSubstr("'name'")));
  EXPECT_THAT([] { read({{"name", "b"}, {"launch", "each-gpu"}}); },
              ThrowsMessage<InputError>(HasSubstr("'each_gpu'")));
  EXPECT_THAT([] { catalogue_from_json({{"protocol", 2}}); }, ThrowsMessage<InputError>(HasSubstr("protocol 2")));
}

TEST(Catalogue, AMetricIsTheFirstDeclarationThatItFits) {
  const BenchmarkSpec benchmark{.metrics = {{.name = "<p>_burst_flops"}, {.name = "<p>_flops"}, {.name = "a*[0]"}}};
  EXPECT_EQ(benchmark.find_metric("fp8_burst_flops"), &benchmark.metrics.at(0));
  EXPECT_EQ(benchmark.find_metric("fp8_flops"), &benchmark.metrics.at(1));
  EXPECT_EQ(benchmark.find_metric("a*[0]"), &benchmark.metrics.at(2));
  for (const char* name : {"_flops", "fp8_flops_2", "ab0"}) EXPECT_EQ(benchmark.find_metric(name), nullptr) << name;
}

TEST(Parameters, WordsBecomeValuesOfTheDeclaredType) {
  EXPECT_EQ(parse_parameter({.minimum = 4, .maximum = 4}, {"4"}), 4);
  EXPECT_EQ(parse_parameter({.type = ParameterType::number}, {"1e-3"}), 0.001);
  EXPECT_EQ(parse_parameter({.type = ParameterType::device, .list = true}, {"0", "0"}), Json::array({"0", "0"}));
  EXPECT_EQ(parse_parameter({.list = true}, {}), Json::array());
  EXPECT_EQ(parse_parameter({.type = ParameterType::flag}, {}), true);
  EXPECT_EQ(parse_parameter({.type = ParameterType::flag}, {"Off"}), false);
}

TEST(Parameters, ARefusalNamesTheParameterAndWhatItWants) {
  const ParameterSpec size{.name = "size", .minimum = 1, .maximum = 9};
  EXPECT_EQ(refusal(size, {"1.5"}), "parameter 'size' must be a whole number, not '1.5'");
  EXPECT_THAT(refusal(size, {"0"}), HasSubstr("at least 1"));
  EXPECT_THAT(refusal(size, {"10"}), HasSubstr("at most 9"));
  EXPECT_THAT(refusal(size, {}), HasSubstr("needs a value"));
  EXPECT_THAT(refusal(size, {"1", "2"}), HasSubstr("one value"));
  EXPECT_THAT(refusal({.type = ParameterType::number}, {"nan"}), HasSubstr("must be a number"));
  EXPECT_THAT(refusal({.type = ParameterType::flag}, {"maybe"}), HasSubstr("true or false"));
  EXPECT_THAT(refusal({.type = ParameterType::text, .choices = {"sm", "dma"}}, {"dna"}), HasSubstr("mean 'dma'"));
  EXPECT_THAT(refusal({.help = "Digits.", .type = ParameterType::text, .pattern = "[0-9]+"}, {"1x"}),
              HasSubstr("Digits."));
}

TEST(Parameters, DefaultsFillInWhatIsAbsentOrNull) {
  const BenchmarkSpec benchmark{
      .name = "b", .parameters = {{.name = "size", .default_value = 8}, {.name = "line", .required = true}}};
  EXPECT_EQ(with_defaults(benchmark, {{"line", 0}, {"size", nullptr}}), (Json{{"size", 8}, {"line", 0}}));
  EXPECT_THAT([&] { with_defaults(benchmark, {{"size", 1}}); }, ThrowsMessage<InputError>(HasSubstr("'line'")));
  EXPECT_THAT([&] { with_defaults(benchmark, {{"siz", 1}}); }, ThrowsMessage<InputError>(HasSubstr("mean 'size'")));
}

}  // namespace
}  // namespace gpuvet
