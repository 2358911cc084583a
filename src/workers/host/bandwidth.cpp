#include "workers/host/bandwidth.hpp"

#include <fmt/format.h>

namespace gpuvet::host {

std::optional<sdk::Measurement> measure_bandwidth(sdk::Job& job, const std::string& metric,
                                                  const sdk::Sampling& sampling, Streams& streams, Kernel kernel) {
  sdk::Measurement measurement = job.sample(metric, sampling, [&](std::int64_t passes) {
    return streams.bytes_moved(kernel) * static_cast<double>(passes) / streams.run(kernel, passes).count() / mega;
  });
  if (const std::uint64_t wrong = streams.count_wrong(kernel); wrong > 0) {
    job.mismatch(fmt::format("{}: host memory gave {} wrong values", metric, wrong), wrong);
    return std::nullopt;
  }
  job.report(metric, measurement);
  return measurement;
}

}  // namespace gpuvet::host
