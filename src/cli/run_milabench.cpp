#include "cli/run_milabench.hpp"

#include <fmt/format.h>

#include "base/error.hpp"
#include "base/text.hpp"
#include "results/run_folder.hpp"

namespace gpuvet::cli {
namespace {

void take_cluster(const Console& console, const milabench::Cluster& cluster, HostOptions& hosts) {
  if (!hosts.username && !cluster.user.empty()) hosts.username = cluster.user;
  if (!hosts.private_key && !cluster.private_key.empty()) hosts.private_key = cluster.private_key;
  if (cluster.hosts.empty()) return;
  if (hosts.list || hosts.file || hosts.slurm) {
    console.warn(fmt::format("{}: the command line names the hosts, so these nodes{} are not used", cluster.place,
                             cluster.image.empty() ? "" : " and their image"));
    return;
  }
  hosts.described = cluster.hosts;
  if (cluster.image.empty() || hosts.image || hosts.no_docker) return;
  hosts.image = cluster.image;
  if (!hosts.engine && !cluster.engine.empty()) hosts.engine = cluster.engine;
  console.say(fmt::format("Every node runs in the image {}, which must hold LibTorch; --no-docker runs without it.",
                          printable(cluster.image)));
}

}  // namespace

void add_milabench_options(std::vector<Option>& options, MilabenchOptions& given) {
  milabench::Options& suite = given.suite;
  const std::vector<Option> all{
      {"--select", "LIST", "Only the entries with these names, groups or tags, separated by commas", &suite.select},
      {"--exclude", "LIST", "Not those", &suite.exclude},
      {"--override", "TEXT", "entry.key=value, or a YAML document or its file, in milabench's keys", &suite.overrides},
      {"--capabilities", "LIST", "Such as nodes=2; an entry that needs more is skipped", &suite.capabilities},
      {"--system", "FILE", "milabench's system.yaml: nodes, image and batch sizing", &suite.system},
      {"--repeat", "N", "Run each entry so many times", &suite.repeat},
      {"--base", "DIR", "The run folder goes into DIR/runs", &given.base},
      {"--run-name", "NAME", "The run folder's name, in which {time} is replaced", &given.run_name}};
  for (const Option& option : all) options.emplace_back(option).group = "As in milabench";
}

SuiteRun load_driven_config(const Console& console, const Session& session, const ConfigOptions& config,
                            const std::optional<std::string>& suite_name, const milabench::Options& options,
                            HostOptions& hosts) {
  const fs::path path = suite_path(config, suite_name);
  auto driven = milabench::load_suite(path, config.overrides, options, session.workers().benchmarks());
  take_cluster(console, driven.cluster, hosts);
  SuiteRun run{.setup = setup_for("run", path, config), .suite = std::move(driven.suite)};
  if (!driven.changed.empty()) run.setup.options["changed"] = driven.changed;
  return run;
}

OutputOptions named_as_milabench(OutputOptions output, const MilabenchOptions& options) {
  if (!options.base && !options.run_name) return output;
  if (output.output_dir) throw InputError("--output-dir names the run folder; leave out --base and --run-name");
  if (options.base && options.base->empty()) throw InputError("--base is empty");
  const std::string name = replace_all(options.run_name.value_or("{time}"), "{time}", results::folder_time());
  if (name.empty() || name == "." || name == ".." || name.find('/') != std::string::npos) {
    throw InputError("--run-name names a folder, so it cannot be empty, '.' or '..', or hold '/'");
  }
  output.output_dir = ((options.base ? fs::path(*options.base) / "runs" : "outputs") / name).string();
  return output;
}

}  // namespace gpuvet::cli
