#include "monitor/exporter.hpp"

#include <fmt/format.h>

#include "base/error.hpp"
#include "base/json.hpp"

namespace gpuvet::monitor {
namespace {

/// Only a name that is slow to resolve takes more than a moment.
constexpr Seconds time_to_listen{20};

}  // namespace

Exporter::Exporter(Address address)
    : address_(std::move(address)), server_("gpuvet-http", {"serve", address_.host, std::to_string(address_.port)}) {
  const std::string failure = "cannot listen on " + address_.text();
  for (const auto until = after(time_to_listen); Clock::now() < until && !ending();) {
    wait_for_any({watched()}, until);
    // A scrape that came in the same instant goes unanswered, and fails like one a moment earlier.
    for (const std::string& line : server_.exchange()) {
      const Json message = parse_json(line).value_or(Json::object());
      if (message.contains("error")) throw InputError(failure + ": " + field_or<std::string>(message, "error"));
      if (!message.contains("port")) continue;
      address_.port = message.at("port");
      return;
    }
  }
  throw std::runtime_error(fmt::format("{}: {}", failure, ending().value_or("gpuvet-http gave no answer in time")));
}

void Exporter::update(const std::function<std::string(Spelling)>& page) {
  const std::vector<std::string> lines = server_.exchange();
  if (lines.empty()) return;
  // It asks for one page at a time, so it has given up on any earlier ones.
  const Json request = parse_json(lines.back()).value_or(Json::object());
  if (!request.contains("request")) return;
  const Spelling spelling = field_or(request, "as_dcgm", false) ? Spelling::dcgm : Spelling::lint_clean;
  server_.send(dump_json({{"request", request.at("request")}, {"page", page(spelling)}}) + '\n');
}

}  // namespace gpuvet::monitor
