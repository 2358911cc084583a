#include "monitor/sampler/host_reader.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "base/text.hpp"
#include "machine/sysroot.hpp"

namespace gpuvet::monitor {
namespace {

/// InfiniBand counts data in words of four bytes.
constexpr double bytes_a_word = 4;
/// Where an old adapter's 32-bit counter stops for good.
constexpr double saturated_count = 4294967295.0;

/// Up to the first word that is no number.
std::vector<double> numbers_in(std::string_view text) {
  std::vector<double> numbers;
  while (!(text = trim(text)).empty()) {
    const std::string_view word = text.substr(0, text.find(' '));
    const auto number = parse_number(word);
    if (!number) break;
    numbers.push_back(*number);
    text.remove_prefix(word.size());
  }
  return numbers;
}

/// Those that follow `key` on the first line that starts with it.
std::vector<double> numbers_after(const std::string& text, const std::string& key) {
  const std::size_t found = text.starts_with(key) ? 0 : text.find('\n' + key);
  if (found == std::string::npos) return {};
  const std::string_view rest = std::string_view(text).substr(text.find(key, found) + key.size());
  return numbers_in(rest.substr(0, rest.find('\n')));
}

/// The kernel allows nearly any bytes in a device's name. They are encoded as in a URL, so that two names stay two.
std::string ascii_name(std::string_view name) {
  std::string text;
  for (const char letter : name) {
    const auto byte = static_cast<unsigned char>(letter);
    text += byte > ' ' && byte <= '~' && letter != '%' ? std::string(1, letter) : fmt::format("%{:02X}", byte);
  }
  return text;
}

std::optional<double> count_of(const Counts& counts, const std::string& name) {
  const auto found = counts.find(name);
  return found == counts.end() ? std::nullopt : std::optional(found->second);
}

void add_rates(std::vector<LinkSample>& links, Rates& history) {
  const auto each_way = [&](const auto& visit) {
    for (LinkSample& link : links) {
      visit(link.device + '/' + link.port + "/in", link.received);
      visit(link.device + '/' + link.port + "/out", link.sent);
    }
  };
  Counts counts;
  each_way([&](const std::string& name, const Traffic& traffic) {
    if (traffic.bytes) counts.emplace(name, *traffic.bytes);
  });
  const Counts rates = history.update(counts);
  each_way([&](const std::string& name, Traffic& traffic) { traffic.bytes_a_second = count_of(rates, name); });
}

Traffic port_traffic(OpenFile& counter) {
  const auto words = parse_number(trim(counter.read()));
  if (!words || *words == saturated_count) return {};
  return {.bytes = *words * bytes_a_word};
}

}  // namespace

HostReader::HostReader(Seconds window)
    : cpu_file_(machine::system_path("/proc/stat")),
      memory_file_(machine::system_path("/proc/meminfo")),
      network_file_(machine::system_path("/proc/net/dev")),
      cpu_rates_(window),
      network_rates_(window) {}

HostSample HostReader::read(const Occasion& occasion) {
  cpu_pacer_.run_if_due(occasion, [&] { read_cpu(); });
  memory_pacer_.run_if_due(occasion, [&] { read_memory(); });
  network_pacer_.run_if_due(occasion, [&] { read_network(); });
  return host_;
}

void HostReader::read_cpu() {
  // user, nice, system, idle, iowait, irq, softirq and steal. The guests' time is part of the first two.
  constexpr std::size_t kinds = 8;
  host_.cpus = host_.cpu_share = std::nullopt;
  const std::string text = cpu_file_.read();
  const std::vector<double> ticks = numbers_after(text, "cpu ");
  if (ticks.size() < kinds) return;
  for (std::size_t line = text.find("\ncpu"); line != std::string::npos; line = text.find("\ncpu", line + 1)) {
    host_.cpus = host_.cpus.value_or(0) + 1;
  }
  const double all = std::accumulate(ticks.begin(), ticks.begin() + kinds, 0.0);
  const Counts rates = cpu_rates_.update({{"all", all}, {"busy", all - ticks[3] - ticks[4]}});
  const auto busy = count_of(rates, "busy");
  // Some sandboxes show counters that never move.
  if (const double passed = count_of(rates, "all").value_or(0); busy && passed > 0) {
    host_.cpu_share = std::min(*busy / passed, 1.0);
  }
}

void HostReader::read_memory() {
  host_.memory_total_bytes = host_.memory_used_bytes = std::nullopt;
  const std::string text = memory_file_.read();
  const std::vector<double> total = numbers_after(text, "MemTotal:");
  const std::vector<double> available = numbers_after(text, "MemAvailable:");
  if (total.empty()) return;
  host_.memory_total_bytes = total[0] * kib;
  if (!available.empty() && available[0] <= total[0]) host_.memory_used_bytes = (total[0] - available[0]) * kib;
}

void HostReader::read_network() {
  constexpr std::size_t sent_column = 8;
  host_.links.clear();
  for (const std::string_view line : split(network_file_.read(), '\n')) {
    const std::size_t colon = line.rfind(':');
    if (colon == std::string_view::npos) continue;
    const std::vector<double> columns = numbers_in(line.substr(colon + 1));
    if (columns.size() <= sent_column) continue;
    host_.links.push_back({.device = ascii_name(trim(line.substr(0, colon))),
                           .received = {.bytes = columns[0]},
                           .sent = {.bytes = columns[sent_column]}});
  }
  add_rates(host_.links, network_rates_);
}

std::vector<LinkSample> InfinibandReader::read(const Occasion& occasion) {
  finding_.run_if_due(occasion, [&] { find_ports(); });
  reading_.run_if_due(occasion, [&] { read_ports(); });
  return links_;
}

void InfinibandReader::find_ports() {
  ports_.clear();
  const fs::path root = machine::system_path("/sys/class/infiniband");
  for (const std::string& device : machine::names_in(root)) {
    for (const std::string& number : machine::names_in(root / device / "ports")) {
      const fs::path counters = root / device / "ports" / number / "counters";
      ports_.push_back(
          {ascii_name(device), number, OpenFile(counters / "port_rcv_data"), OpenFile(counters / "port_xmit_data")});
    }
  }
}

void InfinibandReader::read_ports() {
  links_.clear();
  for (Port& port : ports_) {
    links_.push_back({port.device, port.number, port_traffic(port.received), port_traffic(port.sent)});
  }
  add_rates(links_, rates_);
}

}  // namespace gpuvet::monitor
