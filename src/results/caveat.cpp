#include "results/caveat.hpp"

#include "protocol/reading.hpp"

namespace gpuvet::results {

Json to_json(const std::vector<Caveat>& caveats) {
  Json list = Json::array();
  for (const Caveat& one : caveats) {
    list.push_back({{"code", one.code},
                    {"check", one.check},
                    {"hosts", one.hosts},
                    {"message", one.message},
                    {"warns", one.is_warning}});
  }
  return list;
}

void set_caveats(RunRecord& fleet, const std::vector<Caveat>& caveats) { fleet.options["caveats"] = to_json(caveats); }

std::vector<Caveat> caveats_in(const RunRecord& fleet) {
  return reading("caveats in run.json", [&] {
    std::vector<Caveat> caveats;
    for (const Json& one : fleet.options.value("caveats", Json::array())) {
      caveats.push_back({one.at("code").get<std::string>(), one.at("check").get<std::string>(),
                         one.at("hosts").get<std::string>(), one.at("message").get<std::string>(),
                         one.at("warns").get<bool>()});
    }
    return caveats;
  });
}

}  // namespace gpuvet::results
