#include "unit/suite/support.hpp"

namespace gpuvet::suite::test {
namespace {

using testing::ElementsAre;
using testing::EndsWith;
using testing::HasSubstr;
using testing::StartsWith;

std::string with_var(const std::string& entry, const std::string& var) {
  return benchmarks(entry) + "  var: " + var + "\n";
}

Json parameters(const std::string& yaml, const std::vector<std::string>& overrides = {}) {
  return load(yaml, overrides).entries.at(0).parameters;
}

TEST(References, StandForWholeValuesOrPartsOfText) {
  const Json given = parameters(with_var(R"(stream:
  enable: ${superbench.var.on}
  parameters:
    cores: ${superbench.var.cores}
    size: ${superbench.var.cores.1}
    label: run-${superbench.var.alias.n}-${superbench.var.cores.0})",
                                         "{on: yes, cores: [3, 5], alias: '${superbench.var.real}', real: {n: 7}}"));
  EXPECT_EQ(given["cores"].dump(), "[3,5]");
  EXPECT_EQ(given["size"], 5);
  EXPECT_EQ(given["label"], "run-7-3");
}

TEST(References, MisspeltPathNamesTheNearestKeyEvenInAShellLine) {
  EXPECT_THAT(load_error(with_var("command:\n  enable: true\n  parameters:\n    command: ls ${superbench.var.dri}",
                                  "{dir: /tmp, other: 1}")),
              "suite.yaml:6: ${superbench.var.dri}: unknown key 'dri'; did you mean 'dir'?");
}

TEST(References, CyclesAreErrors) {
  for (const char* var : {"{a: '${superbench.var.b}', b: '${superbench.var.a}'}", "{a: 'x${superbench.var.a}'}",
                          "{a: '${superbench.var}'}", "{a: '${superbench.var.a.b}'}"}) {
    EXPECT_THAT(load_error(with_var("stream: {enable: true}", var)), HasSubstr("a cycle of references")) << var;
  }
}

TEST(References, CollectionCannotBePartOfAText) {
  EXPECT_THAT(load_error(with_var("stream: {enable: true}", "{a: [1], b: 'x${superbench.var.a}'}")),
              EndsWith("is a list, which cannot be part of a text"));
}

TEST(References, CannotGrowWithoutBound) {
  std::string var = "{a0: xxxxxxxxxx";
  for (int i = 1; i < 25; ++i)
    var += fmt::format(", a{0}: '${{superbench.var.a{1}}}${{superbench.var.a{1}}}'", i, i - 1);
  EXPECT_THAT(load_error(with_var("stream: {enable: true}", var + "}")), HasSubstr("the file has more than"));
}

TEST(References, ShellVariablesStayInPrefixesAndShellLines) {
  const Suite suite = load(with_var(R"(command:
  enable: true
  modes: [{name: local, prefix: '${superbench.var.prefix}'}]
  parameters:
    command: echo ${HOME} ${A:-${superbench.var.n}} ${F%.*} ${B:-a.b} \${superbench.var.n})",
                                    "{n: 4, prefix: 'PATH=${PATH}:/x'}"));
  EXPECT_EQ(suite.entries.at(0).modes.at(0).prefix, "PATH=${PATH}:/x");
  EXPECT_EQ(suite.entries.at(0).parameters["command"], "echo ${HOME} ${A:-4} ${F%.*} ${B:-a.b} ${superbench.var.n}");
}

TEST(References, ShellVariableIsAnErrorWhereNoShellReadsIt) {
  const std::string yaml = benchmarks("stream: {enable: true}") + "  env:\n    DIR: ";
  EXPECT_THAT(load_error(yaml + "${HOME}/x"), StartsWith("suite.yaml:5: ${HOME} names no value of the suite"));
  EXPECT_EQ(load(yaml + "\\${HOME}/x").environment.at("DIR"), "${HOME}/x");
}

TEST(Overrides, CreateKeysAndParseTheValueAsYaml) {
  const std::string prefix = "superbench.benchmarks.stream.";
  const Json given = parameters(benchmarks("stream: {parameters: {size: 8, num_loops: 2}}"),
                                {prefix + "enable=yes", prefix + "parameters.cores=[1,2]",
                                 prefix + "parameters.offset=1e-3", prefix + "parameters.size="});
  EXPECT_EQ(given["cores"].dump(), "[1,2]");
  EXPECT_EQ(given["offset"], 0.001);
  EXPECT_EQ(given["size"], 64);
  EXPECT_EQ(given["num_loops"], 2);
}

TEST(Overrides, MergeMappingsDeeplyAndReplaceLists) {
  const Json given = parameters(benchmarks("stream: {enable: true, parameters: {size: 8, cores: [1, 2]}}"),
                                {"superbench.benchmarks={stream: {parameters: {cores: [9]}}}"});
  EXPECT_EQ(given["size"], 8);
  EXPECT_EQ(given["cores"].dump(), "[9]");
}

TEST(Overrides, NeverLeakThroughAnAliasOrAReference) {
  const Suite suite =
      load(benchmarks(R"(stream:a: &shared {enable: true, parameters: {size: 8, num_loops: 3}}
stream:b: *shared
stream:c: {<<: *shared}
stream:v1.5: ${superbench.benchmarks.stream:c})"),
           {"superbench.benchmarks.stream:a.parameters.size=1", "superbench.benchmarks.stream:v1.5.parameters.size=2"});
  std::vector<int> sizes;
  for (const Entry& entry : suite.entries) {
    sizes.push_back(entry.parameters["size"].get<int>());
    EXPECT_EQ(entry.parameters["num_loops"], 3);
  }
  EXPECT_THAT(sizes, ElementsAre(1, 8, 8, 2));
}

TEST(Overrides, ReachTheUsersOfAReference) {
  const std::string yaml = with_var("stream: {enable: true, parameters: {size: '${superbench.var.n}'}}", "{n: 4}");
  EXPECT_EQ(parameters(yaml, {"superbench.var.n=5"})["size"], 5);
}

TEST(Overrides, ErrorsNameTheOverride) {
  const std::string yaml = benchmarks("stream: {enable: true, modes: [{name: local}]}");
  for (const auto& [assignment, cause] : std::vector<std::pair<std::string, std::string>>{
           {"superbench.enable", "an override is key=value"},
           {"superbench..enable=1", "the path has an empty key"},
           {"superbench.enable=[a", "not valid YAML"},
           {"superbench.benchmarks.stream.enable.x=1", "'enable' is 'true', so it has no key 'x'"},
           {"superbench.benchmarks.stream.modes.0.proc_num=2", "an override cannot index into a list"},
           {"superbench.benchmarks.stream.modes[0].proc_num=2", "an override cannot index into a list"},
           {"superbench.benchmarks.stream.parameters.siz=2",
            "stream: unknown parameter 'siz'; did you mean 'size'?"}}) {
    EXPECT_THAT(load_error(yaml, {assignment}), StartsWith(fmt::format("-C {}: {}", assignment, cause)));
  }
}

}  // namespace
}  // namespace gpuvet::suite::test
