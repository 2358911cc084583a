#include "fuzz/targets.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <set>

#include "base/descriptor.hpp"
#include "base/error.hpp"
#include "base/text.hpp"
#include "judge/rules/criterion.hpp"
#include "launch/event_gate.hpp"
#include "network/host_list.hpp"
#include "network/pattern.hpp"
#include "results/job_result.hpp"
#include "suite/host_file.hpp"
#include "suite/references.hpp"
#include "suite/yaml.hpp"
#include "workers/host/program_report.hpp"
#include "workers/rocm/rccl_output.hpp"
#include "workers/tools/container_output.hpp"
#include "workers/tools/fio_output.hpp"
#include "workers/tools/gpcnet_output.hpp"
#include "workers/tools/megatron_output.hpp"
#include "workers/tools/perftest_output.hpp"
#include "workers/tools/rank_text.hpp"
#include "workers/tools/tool.hpp"
#include "workers/tools/trtexec_output.hpp"

namespace gpuvet::fuzz {
namespace {

void require(bool holds, const char* promise, std::string_view subject = {}) {
  if (!holds) throw std::logic_error(fmt::format("it is not so that {}: {}", promise, printable(subject)));
}

bool is_control(unsigned char letter) { return (letter < ' ' && letter != '\n' && letter != '\t') || letter == 0x7F; }

void require_printable(std::string_view message) {
  require(!message.empty() && std::ranges::none_of(message, is_control), "a message is safe to print", message);
}

template <class Refusal = InputError, class Read>
bool accepts(const Read& read) {
  try {
    read();
    return true;
  } catch (const Refusal& refusal) {
    require_printable(refusal.what());
    return false;
  }
}

bool any(std::initializer_list<bool> accepted) { return std::ranges::count(accepted, true) > 0; }

bool criteria(const std::string& text) {
  constexpr double lacking = std::numeric_limits<double>::quiet_NaN();
  const bool of_number = accepts([&] {
    const rules::Criterion criterion(text);
    for (const double x : {0.0, -0.05, 3.0, 1e308}) accepts<rules::NoAnswer>([&] { criterion.holds(x); });
  });
  const bool of_stored = accepts([&] {
    const rules::Criterion criterion(text, std::vector<rules::StoredName>{{"count"}, {"bw", true}});
    for (const auto& member : criterion.members()) require(member.stored == 1, "only a mapping has members");
    for (const rules::Stored& bandwidths : {rules::Stored{.metrics = {"a", "b"}, .values = {2, 0}},
                                            rules::Stored{.metrics = {"a"}, .values = {lacking}}, rules::Stored{}}) {
      const std::array stored{rules::Stored{.count = 2}, bandwidths};
      accepts<rules::NoAnswer>([&] { criterion.holds(stored); });
    }
  });
  return of_number || of_stored;
}

void require_sound(const std::vector<network::Host>& hosts) {
  std::set<std::string_view> names;
  for (const network::Host& host : hosts) {
    const std::string& name = host.name;
    require_printable(name);
    require(name != "." && name != ".." && name.find_first_of("/\n\t") == std::string::npos, "a name can be a folder's",
            name);
    require(names.insert(name).second, "each host comes once", name);
    require(host.port.value_or(1) >= 1 && host.port.value_or(1) <= 65535, "a port is one", name);
  }
}

bool host_ranges(const std::string& text) {
  std::vector<std::string> names;
  const bool is_list = accepts([&] { names = network::expand_hosts(text); });
  // Longer lists would take up the whole search.
  if (names.size() > 200) return true;
  if (is_list) {
    const std::string compressed = network::compress_hosts(names);
    require(std::ranges::is_permutation(network::expand_hosts(compressed), names), "a list survives compression",
            compressed);
  }
  return any({is_list, accepts([&] { require_sound(network::parse_hosts(text)); }),
              accepts([&] { tools::expand_for_rank(text, 5, "parameter"); })});
}

bool inventories(const std::string& text) {
  const Descriptor file(::memfd_create("inventory", MFD_CLOEXEC));
  write_all(file.get(), text, "the inventory");
  return accepts([&] {
    const suite::HostFile read = suite::read_host_file(fmt::format("/proc/self/fd/{}", file.get()));
    require(!read.hosts.empty(), "an inventory has a host");
    require_sound(read.hosts);
    std::ranges::for_each(read.warnings, require_printable);
  });
}

bool yaml(const std::string& text) {
  const auto read = [](const std::string& document) {
    suite::Problems problems;
    return suite::read_yaml(document, [](int line) { return std::to_string(line); }, problems);
  };
  // Files with this byte are refused before they are parsed.
  if (text.find('\0') != std::string::npos) return false;
  return accepts([&] {
    const suite::Node root = read(text);
    const std::string written = suite::write_yaml(root);
    const auto read_again = [&] { require(suite::write_yaml(read(written)) == written, "a copy is true", written); };
    require(accepts(read_again), "a copy can be read", written);
    suite::Problems problems;
    suite::resolve_references(root, problems);
  });
}

bool topology(const std::string& text) {
  const std::vector<std::string> hosts{"a", "b", "c", "d"};
  network::Guids guids;
  for (std::size_t i = 0; i < hosts.size(); ++i) guids[hosts[i]] = {fmt::format("{:016x}", i + 1)};
  const auto require_known = [&](const std::vector<network::Step>& steps) {
    for (const network::Step& step : steps) {
      for (const network::Group& group : step) {
        require(!group.empty() && std::ranges::max(group) < hosts.size(), "a group is of known hosts");
      }
    }
  };
  const auto pair_by_distance = [&] {
    const network::Fabric fabric = network::read_fabric(text, "file", guids);
    require_known(network::steps_of({.type = network::PatternType::topo_aware}, hosts, fabric));
  };
  return any({accepts([&] { network::read_guids(text, "file"); }),
              accepts([&] { network::read_switches(text, "file", guids); }), accepts(pair_by_distance),
              accepts([&] { require_known(network::parse_steps(text, "file", hosts.size())); })});
}

void require_amount(double value) {
  require(std::isfinite(value) && value >= 0, "a figure is an amount", fmt::format("{}", value));
}

template <class Key>
void require_amounts(const std::map<Key, double>& figures) {
  for (const auto& figure : figures) require_amount(figure.second);
}

void require_amounts(const std::vector<Figure>& figures) {
  for (const Figure& figure : figures) {
    require_printable(figure.metric);
    require_amount(figure.value);
  }
}

void read_fio(const std::string& text) {
  const tools::FioResult result = tools::parse_fio(text);
  require(result.error > 0 || !result.directions.empty(), "fio failed or moved data");
  for (const auto& direction : result.directions) require_amounts(direction.second.latency_ns);
}

void read_megatron(const std::string& text) {
  const tools::MegatronLog log = tools::parse_megatron(text);
  for (const auto* values : {&log.step_ms, &log.tflops, &log.allocated_gib}) {
    std::ranges::for_each(*values, require_amount);
  }
  require(log.skipped_iterations >= 0, "a count is not negative");
  if (log.step_ms.empty()) throw tools::UnknownOutput("it has no iteration");
}

void read_rccl(const std::string& text) {
  for (const rocm::RcclRow& row : rocm::parse_rccl_tests(text).rows) require_amount(row.in_place.busbw);
}

bool tool_output(const std::string& text) {
  const auto knows = [](const auto& read) { return accepts<tools::UnknownOutput>(read); };
  return any({knows([&] { require_amounts(tools::parse_perftest(text, tools::Quantity::bandwidth)); }),
              knows([&] { require_amounts(tools::parse_perftest(text, tools::Quantity::latency)); }),
              knows([&] { require_amounts(tools::parse_trtexec(text)); }),
              knows([&] { require_amounts(tools::parse_network_test(text)); }),
              knows([&] { require_amounts(tools::parse_network_load_test(text)); }),
              knows([&] { require_amounts(tools::parse_fambench(text)); }),
              knows([&] { require_amounts(tools::parse_ort_models(text)); }), knows([&] { read_fio(text); }),
              knows([&] { read_megatron(text); }), knows([&] { read_rccl(text); })});
}

bool events(const std::string& text) {
  launch::EventGate gate;
  std::vector<Event> admitted;
  const bool is_whole = accepts([&] {
    for (const std::string& line : split(trim(text), '\n')) admitted.push_back(gate.admit(line, Seconds{0}));
  });
  for (const Event& event : admitted) {
    const std::string line = to_line(event);
    const auto read_again = [&] { require(to_line(parse_event(line)) == line, "a copy is true", line); };
    require(accepts(read_again), "a copy can be read", line);
  }
  admitted.emplace_back(Closed{});
  const results::JobResult result = results::collect({}, admitted);
  const bool is_sound = !result.figures.empty() && result.mismatches.empty() && result.problems.empty();
  require(result.return_code() != 0 || is_sound, "only a job with figures and no fault succeeds");
  return is_whole;
}

/// What the programs of `command` write.
bool records(const std::string& text) {
  host::ProgramReport report;
  for (const std::string& line : split(text, '\n')) report.add_line(line);
  const std::vector<Figure> figures = report.figures();
  for (const Figure& figure : figures) {
    const std::string line = to_line(figure);
    require(accepts([&] { parse_event(line); }), "the supervisor can read each figure", line);
  }
  for (const Problem& problem : report.problems()) require_printable(problem.message);
  return !figures.empty();
}

}  // namespace

std::span<const Target> targets() {
  static constexpr std::array all{Target{"criteria", criteria},       Target{"events", events},
                                  Target{"host-ranges", host_ranges}, Target{"inventories", inventories},
                                  Target{"records", records},         Target{"tool-output", tool_output},
                                  Target{"topology", topology},       Target{"yaml", yaml}};
  return all;
}

}  // namespace gpuvet::fuzz
