#include "monitor/sampler/sampler.hpp"

#include <fmt/format.h>

#include "machine/sysroot.hpp"
#include "machine/vendor.hpp"
#include "monitor/sampler/amd_reader.hpp"
#include "monitor/sampler/gpu_reader.hpp"
#include "monitor/sampler/host_reader.hpp"

namespace gpuvet::monitor {
namespace {

/// How long one sample waits for a source. Later samples do not wait for a source that is still at it.
constexpr Seconds patience{1};
/// The driver pauses for a second or two when a program takes or gives back all of a GPU's memory.
constexpr Seconds stuck_after{5};
/// Without persistence mode, it takes a second or two to wake each GPU.
constexpr Seconds driver_stuck_after{30};
/// A monitor that starts at boot may be there before the driver is.
constexpr Seconds time_between_openings{10};

template <class Reader, class... Arguments>
auto read_with(const Arguments&... arguments) {
  return [reader = std::make_shared<Reader>(arguments...)](const Occasion& occasion) { return reader->read(occasion); };
}

void note_silence(Sample& sample, Seconds silence, std::string_view source) {
  if (silence >= stuck_after || sample.is_last) sample.problems.push_back(fmt::format("{} gives no answer", source));
}

}  // namespace

Sampler::Sampler(Seconds interval, Seconds window)
    : interval_(interval), host_(read_with<HostReader>(window)), window_(window) {}

Sampler::Driver Sampler::open_amdgpu() {
  Driver driver{.version = machine::amdgpu_version(), .amd_cards = machine::amd_cards()};
  std::erase_if(driver.amd_cards, [](const machine::AmdCard& card) { return card.nodes.empty(); });
  std::ranges::sort(driver.amd_cards, {}, [](const machine::AmdCard& card) { return card.nodes.front().index; });
  if (!driver.amd_cards.empty()) return driver;
  driver.problem = machine::why_closed("/dev/kfd");
  if (driver.problem.empty()) driver.problem = "amdgpu offers none to this process";
  return driver;
}

Sampler::Driver Sampler::open_driver() {
  if (machine::gpu_vendor() == machine::Vendor::amd) return open_amdgpu();
  auto nvml = std::make_shared<const MonitorNvml>();
  const bool is_expected = nvml->library.is_loaded() || machine::is_present(machine::system_path("/dev/nvidiactl")) ||
                           machine::is_present(machine::system_path("/sys/module/nvidia"));
  if (const std::string problem = nvml->problem(); !problem.empty()) return {.problem = is_expected ? problem : ""};
  unsigned gpus = 0;
  if (const auto status = nvml->count(&gpus); status != NVML_SUCCESS) return {.problem = machine::describe(status)};
  return {.nvml = nvml, .version = machine::ask_text(nvml->driver_version), .gpus = gpus};
}

void Sampler::find_gpus(Sample& sample) {
  const bool is_first = !driver_ && !opening_.valid();
  if (is_first ||
      (!opening_.valid() && !driver_->nvml && gpus_.empty() && since(opened_at_) >= time_between_openings)) {
    opening_ = std::async(std::launch::async, open_driver);
    opened_at_ = Clock::now();
  }
  if (opening_.valid() && opening_.wait_for(is_first ? patience : Seconds(0)) == std::future_status::ready) {
    driver_ = opening_.get();
    for (unsigned index = 0; index < driver_->gpus; ++index) {
      gpus_.push_back({Background<GpuSample>(read_with<GpuReader>(*driver_->nvml, index)), {.index = index}});
    }
    for (const machine::AmdCard& card : driver_->amd_cards) {
      gpus_.push_back({Background<GpuSample>(read_with<AmdReader>(card)), names_of(card)});
    }
  }
  sample.gpus_known = driver_.has_value();
  if (driver_) sample.driver_version = driver_->version;
  if (driver_ && !driver_->problem.empty()) sample.problems.push_back("no GPU is read: " + driver_->problem);
  if (!driver_ && (sample.is_last || since(opened_at_) >= driver_stuck_after)) {
    sample.problems.emplace_back("no GPU is read: the driver gives no answer");
  }
}

// Its thread is started only where there is an adapter, since waking it is a good part of a sample's cost.
void Sampler::find_infiniband() {
  if (infiniband_ || Clock::now() < next_look_) return;
  next_look_ = after(time_between_openings);
  if (machine::names_in(machine::system_path("/sys/class/infiniband")).empty()) return;
  infiniband_.emplace(read_with<InfinibandReader>(window_));
}

void Sampler::collect_gpus(Sample& sample, Clock::time_point until) {
  for (GpuSource& source : gpus_) {
    GpuSample& gpu = source.known;
    if (auto answer = source.reader.answer(until)) {
      gpu = std::move(*answer);
      if (!gpu.problem.empty() && !gpu.is_withheld) {
        sample.problems.push_back(fmt::format("GPU {} is not read: {}", gpu.index, gpu.problem));
      }
    } else {
      gpu.values = {};
      gpu.problem = "it gives no answer";
      note_silence(sample, source.reader.silence(), fmt::format("GPU {}", gpu.index));
    }
    sample.gpus.push_back(gpu);
  }
}

Sample Sampler::take(bool reads_everything, bool is_last) {
  Sample sample{.is_last = is_last};
  find_gpus(sample);
  find_infiniband();
  sample.time = unix_time();
  sample.moment = Clock::now();
  const Occasion occasion{.interval = interval_, .reads_everything = reads_everything};
  host_.ask(occasion);
  if (infiniband_) infiniband_->ask(occasion);
  for (GpuSource& source : gpus_) source.reader.ask(occasion);

  const auto until = after(patience);
  collect_gpus(sample, until);
  if (auto host = host_.answer(until)) {
    sample.host = std::move(*host);
  } else {
    note_silence(sample, host_.silence(), "/proc");
  }
  if (!infiniband_) return sample;
  if (const auto ports = infiniband_->answer(until)) {
    sample.host.links.insert(sample.host.links.end(), ports->begin(), ports->end());
  } else {
    note_silence(sample, infiniband_->silence(), "an InfiniBand adapter");
  }
  return sample;
}

}  // namespace gpuvet::monitor
