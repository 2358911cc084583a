#include <memory>

#include "base/error.hpp"
#include "cli/commands.hpp"
#include "cli/device_choice.hpp"
#include "cli/fleet_commands.hpp"
#include "cli/health_options.hpp"
#include "cli/run_milabench.hpp"
#include "cli/sku.hpp"
#include "cli/suite_run.hpp"

namespace gpuvet::cli {
namespace {

struct RunOptions {
  std::optional<std::string> suite;
  std::optional<std::string> resume;
  std::optional<std::string> expect_gpus;
  ConfigOptions config;
  OutputOptions output;
  HostOptions hosts;
  DeviceChoice device;
  MilabenchOptions milabench;
  bool detect_sku = false;
  std::optional<std::string> metadata_url;
};

int resume(const Console& console, Session& session, const RunOptions& options) {
  if (options.suite || options.config.file || !options.config.overrides.empty() || options.output.output_dir ||
      options.output.dry_run || options.output.gets_info || options.detect_sku) {
    throw InputError(
        "--resume goes on with the folder's own plan; leave out the suite, -c, -C, --output-dir, --dry-run, --get-info "
        "and --detect-sku");
  }
  if (options.milabench.are_given()) {
    throw InputError("--resume goes on with the folder's own plan; leave out milabench's options, such as --select");
  }
  if (options.expect_gpus) throw InputError("--resume goes on with the folder's own plan; leave out --expect-gpus");
  if (options.device.is_made())
    throw InputError("--resume goes on with the folder's own device; leave out --gpu-id and --mig-device-id");
  const fs::path root = *options.resume;
  results::RunRecord record = results::read_record(root);
  if (record.is_fleet()) return resume_on_fleet(console, options.hosts, session, root, std::move(record));
  if (!reach_of(console, options.hosts).is_just_this_machine()) {
    throw InputError(root.string() + " is the run of one machine; resume it there, and name no host");
  }
  confine_again(record);
  session.build_workers_to_resume(root);
  session.survey(suite_survey_limit);
  session.resume(root);
  return conclude(console, session);
}

std::optional<std::string> suite_of(const Console& console, const RunOptions& options) {
  if (options.metadata_url && !options.detect_sku) throw InputError("--metadata-url needs --detect-sku");
  if (!options.detect_sku) return options.suite;
  if (options.suite || options.config.file)
    throw InputError("--detect-sku chooses the suite; leave out its name and -c");
  return suite_for_this_vm(console, options.metadata_url);
}

int run(const Console& console, const RunOptions& options) {
  Session session(console);
  if (options.resume) return resume(console, session, options);
  const OutputOptions output = named_as_milabench(options.output, options.milabench);
  HostOptions hosts = options.hosts;
  SuiteRun run =
      load_driven_config(console, session, options.config, suite_of(console, options), options.milabench.suite, hosts);
  if (options.expect_gpus) run.suite.expect_gpus = parse_expected_gpus(*options.expect_gpus);
  Reach reach = reach_of(console, hosts);
  if (options.device.is_made() && !reach.is_just_this_machine()) {
    throw InputError("--gpu-id and --mig-device-id name a device of this machine; name no host");
  }
  confine(run, options.device);
  if (reach.is_just_this_machine()) return run_suite(console, session, std::move(run), output);
  return run_on_fleet(console, std::move(reach), session, std::move(run), output);
}

}  // namespace

CommandSpec run_spec() {
  const auto options = std::make_shared<RunOptions>();
  CommandSpec spec{.name = "run",
                   .summary = "Run a suite of benchmarks",
                   .options = {{"suite", "NAME", "A built-in suite or a file; by default `default`", &options->suite}},
                   .run = [options](const Console& console) { return run(console, *options); }};
  add_config_options(spec.options, options->config);
  add_output_options(spec.options, options->output);
  spec.options.push_back({"--resume", "DIR", "Run the jobs of that run folder that did not finish", &options->resume});
  spec.options.push_back(
      {"--expect-gpus", "N", "Fail a node with fewer GPUs than this; 0 for machines with none", &options->expect_gpus});
  spec.options.push_back({"-g,--get-info", "", "Also write each node's sys_info.json", &options->output.gets_info});
  spec.options.push_back({"--detect-sku", "", "Choose the suite by this Azure VM's size", &options->detect_sku});
  spec.options.push_back({"--metadata-url", "URL", "Where --detect-sku asks", &options->metadata_url});
  add_device_options(spec.options, options->device);
  add_host_options(spec.options, options->hosts);
  add_milabench_options(spec.options, options->milabench);
  return spec;
}

}  // namespace gpuvet::cli
