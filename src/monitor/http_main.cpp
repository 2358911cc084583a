// gpuvet-http serve HOST PORT: answers scrapes with the pages that it asks gpuvet for.
// gpuvet-http read ORIGIN PATH SECONDS: reads a dcgm-exporter that often, and tells gpuvet what it found.
// gpuvet-http metadata ORIGIN PATH: asks Azure's metadata service once, and tells gpuvet its answer.
// gpuvet-http get ORIGIN PATH BYTES: the same for any page of at most that size.
// Each line in either direction is a JSON object.

#include <fmt/format.h>
#include <httplib.h>
#include <sys/socket.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <mutex>
#include <system_error>
#include <thread>

#include "base/error.hpp"
#include "base/json_integer.hpp"
#include "base/text.hpp"
#include "monitor/dcgm.hpp"
#include "monitor/helper.hpp"

namespace gpuvet::monitor {
namespace {

/// Within Prometheus's usual ten seconds for a scrape.
constexpr std::chrono::seconds patience{4};
constexpr std::size_t max_page_bytes = 16 * mib;
constexpr int status_ok = 200;
constexpr int status_not_allowed = 405;
constexpr int status_unavailable = 503;

void tell(const Json& message) { write_all(STDOUT_FILENO, dump_json(message) + '\n', "to gpuvet"); }

/// Nothing is kept here, so a gpuvet that has stopped gives a failed scrape and never an old page.
class Pages {
 public:
  std::optional<std::string> fetch(bool as_dcgm) {
    const auto until = after(patience);
    const std::scoped_lock lock(mutex_);
    tell({{"request", ++requests_}, {"as_dcgm", as_dcgm}});
    while (Clock::now() < until) {
      pollfd input{STDIN_FILENO, POLLIN, 0};
      const auto left = std::chrono::ceil<std::chrono::milliseconds>(until - Clock::now());
      if (::poll(&input, 1, std::max(static_cast<int>(left.count()), 0)) <= 0) continue;
      if (lines_.fill(STDIN_FILENO) == LineReader::State::ended) break;
      while (const auto line = lines_.next()) {
        const Json answer = parse_json(*line).value_or(Json::object());
        if (as_integer<std::int64_t>(field_or<Json>(answer, "request")) == requests_)
          return field_or<std::string>(answer, "page");
      }
    }
    return std::nullopt;
  }

 private:
  std::mutex mutex_;
  std::int64_t requests_ = 0;
  LineReader lines_{max_page_bytes};
};

// NOLINTBEGIN(readability-redundant-string-cstr): before release 0.11, the library takes no std::string.
void serve(const std::string& host, int port) {
  httplib::Server server;
  // The library's choice, SO_REUSEPORT, would let a second monitor take half of the scrapes unnoticed.
  server.set_socket_options([](int socket) {
    const int on = 1;
    ::setsockopt(socket, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);  // Without it, only a quick restart fails.
  });
  // An idle connection would hold a thread, which the library wakes every few milliseconds.
  server.set_keep_alive_max_count(1);
  // This comes before a body is read, so none ever is.
  server.set_pre_routing_handler([](const httplib::Request& request, httplib::Response& response) {
    if (request.method == "GET" || request.method == "HEAD") return httplib::Server::HandlerResponse::Unhandled;
    response.status = status_not_allowed;
    return httplib::Server::HandlerResponse::Handled;
  });
  Pages pages;
  server.Get("(/dcgm)?/metrics", [&](const httplib::Request& request, httplib::Response& response) {
    const auto page = pages.fetch(request.path.starts_with("/dcgm"));
    if (!page) response.status = status_unavailable;
    response.set_content(page.value_or("gpuvet gave no answer\n"), "text/plain; version=0.0.4; charset=utf-8");
  });

  errno = 0;
  if (port == 0) {
    port = server.bind_to_any_port(host.c_str());
  } else if (!server.bind_to_port(host.c_str(), port)) {
    port = -1;
  }
  if (port < 0) {
    const int error = errno;
    const bool from_bind = error == EADDRINUSE || error == EACCES || error == EADDRNOTAVAIL || error == EAFNOSUPPORT;
    tell({{"error", from_bind ? std::generic_category().message(error) : "the host is not known"}});
    return;
  }
  tell({{"port", port}});
  server.listen_after_bind();
}

/// Its "page", or an "error". The library uses no proxy and follows no redirection unless it is told to.
Json read_page(httplib::Client& client, const std::string& path, std::size_t max_bytes = max_page_bytes) {
  std::string page;
  const auto until = after(patience);
  const auto result = client.Get(path.c_str(), [&](const char* bytes, std::size_t count) {
    page.append(bytes, count);
    return page.size() <= max_bytes && Clock::now() < until;
  });
  if (page.size() > max_bytes) return {{"error", fmt::format("its page is over {} MiB", max_bytes / mib)}};
  if (result.error() == httplib::Error::Connection) return {{"error", "nothing accepts the connection"}};
  if (result.error() == httplib::Error::SSLServerVerification) return {{"error", "its certificate is not trusted"}};
  if (!result) return {{"error", "it gives no whole answer in time"}};
  if (result->status != status_ok) return {{"error", fmt::format("it answers with status {}", result->status)}};
  return {{"page", page}};
}
// NOLINTEND(readability-redundant-string-cstr)

void limit_waiting(httplib::Client& client) {
  client.set_connection_timeout(patience.count());
  client.set_read_timeout(patience.count());
}

void read_metadata(const std::string& origin, const std::string& path) {
  httplib::Client client(origin);
  limit_waiting(client);
  client.set_default_headers({{"Metadata", "true"}});
  tell(read_page(client, path));
}

void read_once(const std::string& origin, const std::string& path, std::size_t max_bytes) {
  httplib::Client client(origin);
  limit_waiting(client);
  tell(read_page(client, path, max_bytes));
}

[[noreturn]] void read_for_good(const std::string& origin, const std::string& path, Seconds period) {
  httplib::Client client(origin);
  limit_waiting(client);
  while (true) {
    const auto next = after(period);
    const Json read = read_page(client, path);
    tell(read.contains("page") ? Json{{"gpus", dcgm_activity(read.at("page").get_ref<const std::string&>())}} : read);
    std::this_thread::sleep_until(next);
  }
}

}  // namespace
}  // namespace gpuvet::monitor

int main(int argc, char** argv) {
  using namespace gpuvet;
  const std::vector<std::string> words(argv + 1, argv + argc);
  const auto number = words.empty() ? std::nullopt : parse_number(words.back());
  try {
    if (std::signal(SIGPIPE, SIG_IGN) == SIG_ERR) throw_errno("cannot set the handling of signals");
    if (number && words.size() == 4 && words[0] == "read") monitor::read_for_good(words[1], words[2], Seconds(*number));
    if (words.size() == 3 && words[0] == "metadata") {
      monitor::read_metadata(words[1], words[2]);
      return static_cast<int>(ExitCode::ok);
    }
    if (number && words.size() == 4 && words[0] == "get") {
      monitor::read_once(words[1], words[2], static_cast<std::size_t>(*number));
      return static_cast<int>(ExitCode::ok);
    }
    if (!number || words.size() != 3 || words[0] != "serve") {
      std::fputs("gpuvet-http is started by gpuvet, and is of no use alone\n", stderr);
      return static_cast<int>(ExitCode::bad_input);
    }
    monitor::serve(words[1], static_cast<int>(*number));
  } catch (const std::exception& error) {
    std::fprintf(stderr, "gpuvet-http: %s\n", error.what());
  }
  return static_cast<int>(ExitCode::incomplete);
}
