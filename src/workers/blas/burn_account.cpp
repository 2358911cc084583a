#include "workers/blas/burn_account.hpp"

#include <fmt/format.h>

namespace gpuvet::gpu {

BurnAccount::BurnAccount(sdk::Job& job, Device device, BurnPlan plan)
    : job_(job), device_(std::move(device)), plan_(std::move(plan)), sensor_(device_.uuid), series_(plan_.trial.time) {}

void BurnAccount::add(Seconds now, BurnNews news) {
  job_.watch(device_.uuid);
  products_ += news.products;
  planted_ += news.planted;
  for (Fault& fault : news.faults) tell(std::move(fault));
  for (const auto& [rounds, digest] : news.answers) {
    // The library's choice of kernel, and so its rounding, depends on the number of SMs.
    job_.answer(
        fmt::format("{}--seed {}, {} rounds on {} SMs", flags(), plan_.trial.first_seed, rounds, device_.sm_count),
        digest);
  }
  series_.add(now, BurnLoad::shape.operations() * static_cast<double>(news.timed_products), news.busy, sensor_.read());
}

void BurnAccount::give_up(const Problem& problem) {
  has_given_up_ = true;
  job_.watch(device_.uuid);
  job_.problem(problem.return_code, problem.message);
}

void BurnAccount::report(bool ran_to_end) {
  job_.watch(device_.uuid);
  const auto report = [&](const char* name, std::optional<double> value) {
    if (value) job_.report(fmt::format("gpu_{}_{}", device_.label, name), *value);
  };
  report("pass", ran_to_end && !has_given_up_ && products_ > 0 && wrong_ == 0 ? 1 : 0);
  report("wrong_values", static_cast<double>(wrong_));
  report("products", static_cast<double>(products_));
  if (plan_.trial.plants) {
    report("planted", static_cast<double>(planted_));
    report("found", static_cast<double>(plants_found_));
  }
  const bool is_pulsed = plan_.pulse > Seconds(0);
  const auto power_w = series_.mean_power_w();
  if (auto throughput = series_.throughput()) {
    if (!is_pulsed) throughput->power_w = power_w;
    job_.report(fmt::format("gpu_{}_{}{}_flops", device_.label, plan_.format.name, is_pulsed ? "_pulse" : ""),
                *throughput);
  }
  report("end_ratio", series_.end_ratio());
  report("max_temperature", series_.max_temperature_c());
  report("throttled", series_.throttled_percent());
  report("power", power_w);
  const auto limit_w = sensor_.power_limit_w();
  if (power_w && limit_w) report("power_ratio", 100 * *power_w / *limit_w);
}

void BurnAccount::tell(Fault fault) {
  wrong_ += fault.count;
  plants_found_ += fault.is_planted ? 1 : 0;
  // The first with each kind of data is told in full. The metrics count them all.
  if (!told_.emplace(fault.detail.at("test").get<std::string>(), fault.is_planted).second) return;
  const std::string replay = fmt::format("{}--seed {}", flags(), fault.detail.at("seed").get<std::uint64_t>());
  report_fault(job_, std::move(fault), replay);
}

std::string BurnAccount::flags() const {
  return std::string(job_.flag("doubles") ? "--doubles " : "") + (job_.flag("tensor_core") ? "--tensor_core " : "");
}

}  // namespace gpuvet::gpu
