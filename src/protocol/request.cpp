#include "protocol/request.hpp"

#include "base/json_integer.hpp"
#include "protocol/catalogue.hpp"
#include "protocol/reading.hpp"

namespace gpuvet {

Json to_json(const Request& request) {
  return {{"protocol", protocol_version},
          {"benchmark", request.benchmark},
          {"parameters", request.parameters},
          {"seed", request.seed},
          {"rank", request.rank},
          {"proc_num", request.proc_num},
          {"wait_for_go", request.wait_for_go}};
}

Request request_from_json(const Json& document) {
  return reading("request", [&] {
    require_protocol(document);
    return Request{.benchmark = document.at("benchmark").get<std::string>(),
                   .parameters = document.value("parameters", Json::object()),
                   .seed = optional_integer<std::uint64_t>(document, "seed").value_or(0),
                   .rank = optional_integer<int>(document, "rank").value_or(0),
                   .proc_num = optional_integer<int>(document, "proc_num").value_or(1),
                   .wait_for_go = field_or(document, "wait_for_go", false)};
  });
}

}  // namespace gpuvet
