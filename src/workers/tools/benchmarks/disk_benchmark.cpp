#include <fmt/format.h>

#include <algorithm>
#include <cerrno>
#include <cmath>

#include "base/environment.hpp"
#include "base/error.hpp"
#include "base/text.hpp"
#include "workers/sdk/benchmark.hpp"
#include "workers/tools/disk_target.hpp"
#include "workers/tools/fio_output.hpp"
#include "workers/tools/tool.hpp"

namespace gpuvet::benchmarks {
namespace {

using tools::DiskTarget;

constexpr std::int64_t sequential_block = 128 * kib;
constexpr std::int64_t random_block = 4 * kib;
constexpr std::int64_t usual_depth = 64;
constexpr std::int64_t usual_file_gib = 4;
/// The weights of a model of 7 billion parameters in 16 bits.
constexpr std::int64_t usual_checkpoint_gib = 13;

struct FioJob {
  std::string name;
  /// fio's `rw`.
  std::string access;
  std::int64_t block = sequential_block;
  std::int64_t depth = usual_depth;
  std::int64_t threads = 1;
  /// None goes through the target once.
  std::optional<Seconds> runtime = {};
  Seconds ramp_time{0};
  /// None is the whole target.
  std::optional<std::int64_t> bytes = {};
  std::vector<std::string> options = {};

  bool writes() const { return !access.ends_with("read"); }
};

/// SuperBench's timed jobs.
std::vector<FioJob> timed_jobs() {
  std::vector<FioJob> jobs;
  for (const bool is_random : {false, true}) {
    for (const auto& [name, access] : {std::pair{"read", "read"}, {"write", "write"}, {"readwrite", "rw"}}) {
      jobs.push_back({.name = fmt::format("{}_{}", is_random ? "rand" : "seq", name),
                      .access = fmt::format("{}{}", is_random ? "rand" : "", access),
                      .block = is_random ? random_block : sequential_block,
                      .threads = is_random ? 4 : 1});
    }
  }
  return jobs;
}

/// In large blocks with many in flight, as a loader moves tensors, and on the disk before the clock stops.
FioJob checkpoint_job(const char* access, std::optional<std::int64_t> bytes = {}) {
  return {.name = "checkpoint",
          .access = access,
          .block = tools::disk_size_step,
          .depth = 16,
          .bytes = bytes,
          .options = {"--end_fsync=1"}};
}

std::optional<std::int64_t> bytes_in(const sdk::Job& job, const char* name) {
  const auto size_gib = job.find<double>(name);
  if (!size_gib) return std::nullopt;
  return std::llround(std::ceil(*size_gib * gib / tools::disk_size_step)) * tools::disk_size_step;
}

/// All but the checkpoint, in the order in which they run.
std::vector<FioJob> chosen_jobs(const sdk::Job& job, bool is_raw) {
  std::vector<FioJob> jobs;
  if (job.flag("enable_seq_precond"))
    jobs.push_back({.name = "seq_precond", .access = "write", .options = {"--loops=2"}});
  if (const Seconds time(job.get<double>("rand_precond_time")); time > Seconds(0)) {
    jobs.push_back(
        {.name = "rand_precond", .access = "randwrite", .block = random_block, .threads = 4, .runtime = time});
  }
  const double duration = job.get<double>("duration");
  const double usual_runtime = duration > 0 ? duration : (is_raw ? 60 : 10);
  for (FioJob& timed : timed_jobs()) {
    const auto setting = [&](const char* name) { return job.find<double>((timed.name + name).c_str()); };
    const bool is_usual = !timed.writes() || (!is_raw && timed.access.ends_with("write"));
    timed.runtime = Seconds(setting("_runtime").value_or(is_usual ? usual_runtime : 0));
    timed.ramp_time = Seconds(setting("_ramp_time").value_or(is_raw ? 10 : 1));
    timed.depth = job.integer((timed.name + "_iodepth").c_str());
    timed.threads = job.integer((timed.name + "_numjobs").c_str());
    if (timed.runtime > Seconds(0)) jobs.push_back(std::move(timed));
  }
  return jobs;
}

class Fio {
 public:
  explicit Fio(sdk::Job& job)
      : job_(job),
        program_(tools::find_tool(job, "fio", "install the package fio")),
        numa_node_(tools::listed_numa_node()) {}

  /// None if it read other data than it had written.
  std::optional<tools::FioResult> run(const DiskTarget& target, const FioJob& what) const {
    job_.progress(fmt::format("{} ({}) on {}", what.name, what.access, target.label));
    const tools::Outcome outcome = tools::run_tool(job_, invocation(target, what));
    try {
      tools::FioResult result = tools::parse_fio(outcome.output);
      if (result.error == EILSEQ) return std::nullopt;
      outcome.require_success(return_code::tool_failed);
      if (result.error != 0) throw tools::UnknownOutput(fmt::format("it tells of the error {}", result.error));
      return result;
    } catch (const tools::UnknownOutput& error) {
      outcome.require_success(return_code::tool_failed);
      throw tools::unreadable("fio", error);
    }
  }

  /// False if the job failed.
  bool measure(const DiskTarget& target, const FioJob& what) const {
    bool is_done = false;
    job_.attempt(fmt::format("{} on {}", what.name, target.label), [&] {
      const auto result = run(target, what);
      if (!result) throw sdk::JobError(return_code::tool_failed, "the device reported that its data is damaged");
      report(fmt::format("{}_{}", target.label, what.name), what, *result);
      is_done = true;
    });
    return is_done;
  }

 private:
  tools::Invocation invocation(const DiskTarget& target, const FioJob& what) const {
    const auto in_ms = [](Seconds time) { return std::llround(std::ceil(time.count() * 1e3)); };
    tools::Invocation call{
        .arguments = {program_, "--output-format=json", "--name=" + what.name,
                      fmt::format("--filename={}", tools::disk_target_path), "--allow_file_create=0",
                      fmt::format("--size={}", what.bytes.value_or(target.bytes)), "--rw=" + what.access,
                      "--rwmixread=80", fmt::format("--bs={}", what.block), fmt::format("--iodepth={}", what.depth),
                      fmt::format("--numjobs={}", what.threads), fmt::format("--direct={:d}", target.is_direct),
                      "--ioengine=libaio", "--thread=1", "--norandommap=1", "--group_reporting=1",
                      "--lat_percentiles=1"},
        .numa_node = numa_node_,
        .input = target.file.get()};
    if (!what.writes()) call.arguments.insert(call.arguments.begin() + 1, "--readonly");
    if (what.runtime) {
      call.arguments.insert(call.arguments.end(),
                            {"--time_based=1", fmt::format("--runtime={}ms", in_ms(*what.runtime)),
                             fmt::format("--ramp_time={}ms", in_ms(what.ramp_time))});
      // The kernel itself gives a silent disk some 30 s, several times over.
      call.timeout = *what.runtime + what.ramp_time + Seconds(300);
    }
    call.arguments.insert(call.arguments.end(), what.options.begin(), what.options.end());
    return call;
  }

  void report(const std::string& stem, const FioJob& what, const tools::FioResult& result) const {
    const bool is_checkpoint = what.name == "checkpoint";
    if (!is_checkpoint) job_.report(stem + "_bs", static_cast<double>(result.block_bytes));
    for (const auto& [name, direction] : result.directions) {
      job_.report(fmt::format("{}_{}_bw", stem, name), direction.bytes_per_s / giga);
      if (is_checkpoint) {
        job_.report(fmt::format("{}_{}_time", stem, name), direction.runtime_ms / 1e3);
        continue;
      }
      job_.report(fmt::format("{}_{}_iops", stem, name), direction.iops);
      for (const auto& [percentile, ns] : direction.latency_ns) {
        job_.report(fmt::format("{}_{}_lat_ns_{}", stem, name, percentile), ns);
      }
    }
  }

  sdk::Job& job_;
  fs::path program_;
  std::optional<int> numa_node_;
};

void measure_checkpoint(sdk::Job& job, const Fio& fio, const DiskTarget& target, std::int64_t bytes) {
  if (bytes > target.bytes) throw sdk::JobError(return_code::invalid_argument, "it is smaller than checkpoint_size");
  if (!fio.measure(target, checkpoint_job("write", bytes))) return;
  job.report(target.label + "_checkpoint_size", static_cast<double>(bytes) / gib);
  fio.measure(target, checkpoint_job("read", bytes));
}

/// In a pass of its own: threads that share blocks would spoil each other's checksums, and the reading back would count
/// in their rates.
void verify(sdk::Job& job, const Fio& fio, const DiskTarget& target) {
  const auto method = job.find<std::string>("verify");
  if (!method) return;
  const std::int64_t bytes = std::min(target.bytes, bytes_in(job, "file_size").value_or(usual_file_gib * gib));
  if (fio.run(target, {.name = "verify",
                       .access = "write",
                       .bytes = bytes,
                       .options = {"--verify=" + *method, "--verify_fatal=1", "--verify_state_save=0"}})) {
    job.report(target.label + "_verified_size", static_cast<double>(bytes) / gib);
  } else {
    job.mismatch(target.label + " gave back other data than was written to it; output.log has the offset", 1);
  }
}

void test_file_system(sdk::Job& job, const Fio& fio, const std::vector<FioJob>& jobs) {
  const std::string temporary = environment_variable("TMPDIR").value_or("");
  const fs::path folder = job.find<std::string>("directory").value_or(temporary.empty() ? "/var/tmp" : temporary);
  job.note("the scratch files are in " + printable(folder.string()));
  job.attempt("the scratch file", [&] {
    if (jobs.empty() && !job.find<std::string>("verify")) return;
    const auto bytes = bytes_in(job, "file_size");
    const DiskTarget file = tools::scratch_file(job, folder, bytes.value_or(usual_file_gib * gib), !bytes);
    // Blocks that were never written are read without touching the disk.
    FioJob fill = checkpoint_job("write");
    fill.name = "fill";
    fio.run(file, fill);
    for (const FioJob& what : jobs) fio.measure(file, what);
    verify(job, fio, file);
  });
  job.attempt("the checkpoint", [&] {
    const auto bytes = bytes_in(job, "checkpoint_size");
    if (bytes == 0) return;
    const DiskTarget file = tools::scratch_file(job, folder, bytes.value_or(usual_checkpoint_gib * gib), !bytes);
    measure_checkpoint(job, fio, file, file.bytes);
  });
}

/// The ranks take them in turn, so none is left untested.
std::vector<std::string> own_devices(const sdk::Job& job) {
  const std::vector<std::string> all = job.texts("block_devices");
  std::vector<std::string> labels;
  for (const std::string& device : all) {
    const std::string label = fs::path(device).filename();
    if (std::ranges::count(labels, label) > 0) throw InputError("block_devices names " + printable(label) + " twice");
    labels.push_back(label);
  }
  const auto rank = static_cast<std::size_t>(job.request().rank);
  if (rank >= all.size()) {
    throw InputError(fmt::format("block_devices names {}, so none for rank {}", counted(all.size(), "device"), rank));
  }
  // Under `exec`, a rank does not know of the others.
  const auto ranks = static_cast<std::size_t>(job.request().proc_num);
  std::vector<std::string> own;
  for (std::size_t place = rank; place < all.size(); place += rank < ranks ? ranks : all.size())
    own.push_back(all[place]);
  return own;
}

void test_devices(sdk::Job& job, const Fio& fio, const std::vector<FioJob>& jobs) {
  if (job.find<std::string>("directory")) throw InputError("give block_devices or directory, not both");
  const std::int64_t checkpoint_bytes = bytes_in(job, "checkpoint_size").value_or(0);
  const bool writes =
      std::ranges::any_of(jobs, &FioJob::writes) || checkpoint_bytes > 0 || job.find<std::string>("verify").has_value();
  if (writes && !job.flag("allow_raw_write")) {
    throw InputError(
        "these jobs write, which destroys all that is on block_devices; set allow_raw_write if you mean that");
  }
  for (const std::string& path : own_devices(job)) {
    job.attempt(printable(path), [&] {
      const DiskTarget device = tools::block_device(job, path, writes);
      for (const FioJob& what : jobs) fio.measure(device, what);
      verify(job, fio, device);
      if (checkpoint_bytes > 0) measure_checkpoint(job, fio, device, checkpoint_bytes);
    });
  }
}

void run(sdk::Job& job) {
  const Fio fio(job);
  const bool is_raw = !job.texts("block_devices").empty();
  const std::vector<FioJob> jobs = chosen_jobs(job, is_raw);
  job.start_together();
  (is_raw ? test_devices : test_file_system)(job, fio, jobs);
}

std::vector<ParameterSpec> parameters() {
  using namespace sdk::parameter;
  const auto bounded = [](std::string name, std::optional<double> fallback, double minimum, std::string help) {
    return at_most(1e6, number(std::move(name), fallback, minimum, std::move(help)));
  };
  std::vector<ParameterSpec> all{
      path("directory", "A folder on the file system to test; unset, $TMPDIR or /var/tmp."),
      texts("block_devices", {}, {}, "Raw devices to test instead, which the ranks divide."),
      flag("allow_raw_write", "Let jobs write to those of `block_devices` that are unused and blank."),
      bounded("file_size", std::nullopt, 0.001, "GiB of the scratch file; unset, 4, within half of the free space."),
      bounded(
          "checkpoint_size", std::nullopt, 0,
          "GiB to write and read back once; 0 skips it. Unset, 13 within half of the free space, and 0 on a device."),
      text("verify", std::nullopt,
           {"md5", "crc64", "crc32c", "crc32c-intel", "crc32", "crc16", "crc7", "xxhash", "sha1", "sha256", "sha512",
            "sha3-224", "sha3-256", "sha3-384", "sha3-512", "meta"},
           "At the end, write `file_size` with this checksum and read it back."),
      flag("enable_seq_precond", "First write all of the target twice, as the job seq_precond."),
      bounded("rand_precond_time", 0, 0, "Seconds of random writes after that, as the job rand_precond.")};
  for (const FioJob& job : timed_jobs()) {
    const char* usual = !job.writes()                   ? "60 on a device and 10 on a file"
                        : job.access.ends_with("write") ? "0 on a device and 10 on a file"
                                                        : "0";
    all.insert(
        all.end(),
        {bounded(job.name + "_runtime", std::nullopt, 0, fmt::format("Seconds; 0 skips it. Unset, {}.", usual)),
         bounded(job.name + "_ramp_time", std::nullopt, 0, "Seconds before it; unset, 10 on a device and 1 on a file."),
         at_most(65536, integer(job.name + "_iodepth", job.depth, 1, "Requests in flight for each thread.")),
         at_most(1024, integer(job.name + "_numjobs", job.threads, 1, "Threads."))});
  }
  return all;
}

}  // namespace

sdk::Benchmark disk_benchmark() {
  return {
      .spec = {.name = "disk-benchmark",
               .summary = "Bandwidth, IOPS and latency of a file system or of raw disks, through fio",
               .parameters = parameters(),
               .metrics = {{"<target>_checkpoint_<read|write>_bw", "GB/s", Better::higher,
                            "The target is a device's name, `scratch`, or without direct I/O `scratch_buffered`"},
                           {"<target>_checkpoint_<read|write>_time", "s", Better::lower,
                            "Of the whole checkpoint; writing includes fsync"},
                           {"<target>_checkpoint_size", "GiB", Better::neither, "What was written and read"},
                           {"<target>_verified_size", "GiB", Better::neither, "With `verify`: what came back right"},
                           {"<target>_<job>_bs", "B", Better::neither, "The size of a request"},
                           {"<target>_<job>_<read|write>_iops", "IOPS", Better::higher, "Requests a second"},
                           {"<target>_<job>_<read|write>_bw", "GB/s", Better::higher, "The same in bytes"},
                           {"<target>_<job>_<read|write>_lat_ns_<percentile>", "ns", Better::lower,
                            "95.0, 99.0 and 99.9, from submission to completion"}},
               .needs = {{NeedKind::program, {"fio"}}}},
      .run = run};
}

}  // namespace gpuvet::benchmarks
