#include "monitor/sample.hpp"

#include "base/json.hpp"
#include "base/json_integer.hpp"

// Arrays, because this is done ten times a second and objects cost several times as much.
namespace gpuvet::monitor {
namespace {

std::optional<double> number(const Json& value) {
  return value.is_null() ? std::nullopt : std::optional(value.get<double>());
}

Json pack(const LinkSample& link) {
  return Json::array({link.device, link.port, json_or_null(link.received.bytes),
                      json_or_null(link.received.bytes_a_second), json_or_null(link.sent.bytes),
                      json_or_null(link.sent.bytes_a_second)});
}

LinkSample unpack_link(const Json& link) {
  return {.device = link.at(0),
          .port = link.at(1),
          .received = {number(link.at(2)), number(link.at(3))},
          .sent = {number(link.at(4)), number(link.at(5))}};
}

Json pack(const GpuSample& gpu) {
  Json values = Json::array();
  for (const auto& value : gpu.values.all) values.push_back(json_or_null(value));
  return Json::array(
      {gpu.index, gpu.uuid, gpu.name, gpu.bus_id, gpu.problem, std::move(values), gpu.is_withheld, gpu.is_amd});
}

GpuSample unpack_gpu(const Json& packed) {
  GpuSample gpu{.index = integer_named<unsigned>("index", packed.at(0)),
                .uuid = packed.at(1),
                .name = packed.at(2),
                .bus_id = packed.at(3),
                .problem = packed.at(4),
                .is_withheld = packed.at(6),
                .is_amd = packed.at(7)};
  for (std::size_t place = 0; place < quantities.size(); ++place)
    gpu.values.all.at(place) = number(packed.at(5).at(place));
  return gpu;
}

Sample unpack(const Json& packed) {
  Sample sample{.time = packed.at(0),
                .moment = Clock::time_point(Clock::duration(integer_named<Clock::rep>("moment", packed.at(1)))),
                .is_last = packed.at(2),
                .host = {number(packed.at(3)), number(packed.at(4)), number(packed.at(5)), number(packed.at(6)), {}},
                .gpus_known = packed.at(7),
                .driver_version = packed.at(8),
                .problems = packed.at(9)};
  for (const Json& link : packed.at(10)) sample.host.links.push_back(unpack_link(link));
  for (const Json& gpu : packed.at(11)) sample.gpus.push_back(unpack_gpu(gpu));
  return sample;
}

}  // namespace

std::string to_line(const Sample& sample) {
  const HostSample& host = sample.host;
  Json links = Json::array();
  Json gpus = Json::array();
  for (const LinkSample& link : host.links) links.push_back(pack(link));
  for (const GpuSample& gpu : sample.gpus) gpus.push_back(pack(gpu));
  return dump_json(Json::array(
             {sample.time, sample.moment.time_since_epoch().count(), sample.is_last, json_or_null(host.cpu_share),
              json_or_null(host.cpus), json_or_null(host.memory_used_bytes), json_or_null(host.memory_total_bytes),
              sample.gpus_known, sample.driver_version, sample.problems, std::move(links), std::move(gpus)})) +
         '\n';
}

std::optional<Sample> sample_from_line(std::string_view line) {
  try {
    return unpack(parse_json(line).value_or(Json()));
  } catch (const Json::exception&) {
    return std::nullopt;
  } catch (const InputError&) {
    return std::nullopt;
  }
}

}  // namespace gpuvet::monitor
