#include "base/json_integer.hpp"
#include "judge/check.hpp"
#include "protocol/reading.hpp"

namespace gpuvet::judge {

Json to_json(const CheckSetup& setup) {
  return {{"budget", setup.budget.count()},
          {"expect_gpus", json_or_null(setup.expect_gpus)},
          {"unavailable", setup.unavailable},
          {"libraries", setup.libraries},
          {"reference", setup.reference}};
}

CheckSetup check_setup_from_json(const Json& options) {
  return reading("options of a check", [&] {
    return CheckSetup{.budget = Seconds(options.at("budget").get<double>()),
                      .expect_gpus = optional_integer<int>(options, "expect_gpus", {.least = 0}),
                      .unavailable = options.at("unavailable").get<std::map<std::string, std::string>>(),
                      .libraries = options.at("libraries").get<std::vector<std::string>>(),
                      .reference = options.at("reference")};
  });
}

}  // namespace gpuvet::judge
