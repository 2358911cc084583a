#include "launch/handover.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <cstring>
#include <stdexcept>

#include "base/error.hpp"
#include "base/json.hpp"
#include "base/json_integer.hpp"

namespace gpuvet::launch {
namespace {

constexpr std::size_t most_descriptors = 8;

Descriptor checked(int number, const char* action) {
  if (number < 0) throw_errno(action);
  return Descriptor(number);
}

sockaddr_un address_of(const std::string& name) {
  sockaddr_un address{};
  address.sun_family = AF_UNIX;
  name.copy(&address.sun_path[1], sizeof address.sun_path - 1);
  return address;
}

/// An abstract socket has no permissions of its own.
bool is_same_user(const Descriptor& socket) {
  ucred peer{};
  socklen_t size = sizeof peer;
  return ::getsockopt(socket.get(), SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 && peer.uid == ::geteuid();
}

/// One byte, with room for descriptors beside it.
struct Envelope {
  Envelope() {
    message.msg_iov = &data;
    message.msg_iovlen = 1;
    message.msg_control = control.data();
    message.msg_controllen = control.size();
  }
  Envelope(const Envelope&) = delete;
  Envelope& operator=(const Envelope&) = delete;
  ~Envelope() = default;

  char byte = 0;
  iovec data{&byte, 1};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(most_descriptors * sizeof(int))> control{};
  msghdr message{};
};

bool send_descriptors(const Descriptor& socket, const std::vector<Descriptor>& descriptors) {
  std::array<int, most_descriptors> numbers{};
  for (std::size_t index = 0; index < descriptors.size(); ++index) numbers.at(index) = descriptors[index].get();
  const std::size_t bytes = descriptors.size() * sizeof(int);
  Envelope envelope;
  cmsghdr header{};
  header.cmsg_len = CMSG_LEN(bytes);
  header.cmsg_level = SOL_SOCKET;
  header.cmsg_type = SCM_RIGHTS;
  std::memcpy(envelope.control.data(), &header, sizeof header);
  std::memcpy(&envelope.control[CMSG_LEN(0)], numbers.data(), bytes);
  envelope.message.msg_controllen = CMSG_SPACE(bytes);
  return ::sendmsg(socket.get(), &envelope.message, MSG_NOSIGNAL | MSG_DONTWAIT) == 1;
}

std::vector<int> receive_descriptors(const std::string& name) {
  const Descriptor socket = checked(::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0), "cannot create a socket");
  const sockaddr_un address = address_of(name);
  if (::connect(socket.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0) {
    throw_errno("no gpuvet on this machine waits for this rank");
  }
  if (!is_same_user(socket)) throw std::runtime_error("the gpuvet that waits for this rank is another user's");
  Envelope envelope;
  const bool has_come = ::recvmsg(socket.get(), &envelope.message, MSG_CMSG_CLOEXEC) == 1;
  const cmsghdr* header = has_come ? CMSG_FIRSTHDR(&envelope.message) : nullptr;
  if (header == nullptr) throw std::runtime_error("gpuvet no longer waits for this rank");
  std::vector<int> numbers((header->cmsg_len - CMSG_LEN(0)) / sizeof(int));
  std::memcpy(numbers.data(), CMSG_DATA(header), numbers.size() * sizeof(int));
  return numbers;
}

Json read_description(int file) {
  std::string text(static_cast<std::size_t>(std::max<off_t>(::lseek(file, 0, SEEK_END), 0)), '\0');
  if (::pread(file, text.data(), text.size(), 0) != std::ssize(text)) throw_errno("cannot read the rank's command");
  // A variable or a path need not be UTF-8, which JSON as text would have to be.
  return Json::from_cbor(text);
}

}  // namespace

Handover::Handover(const std::string& name, const Command& command)
    : socket_(checked(::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0), "cannot create a socket")) {
  const sockaddr_un address = address_of(name);
  if (::bind(socket_.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0 ||
      ::listen(socket_.get(), 1) != 0) {
    throw_errno("cannot wait for a rank on a local socket");
  }
  descriptors_.push_back(checked(::memfd_create("command", MFD_CLOEXEC), "cannot create a file in memory"));
  std::vector<int> targets;
  for (const auto& [target, source] : command.descriptors) {
    targets.push_back(target);
    descriptors_.push_back(checked(::fcntl(source, F_DUPFD_CLOEXEC, 0), "cannot copy a descriptor"));
  }
  std::string description;
  Json::to_cbor({{"arguments", command.arguments}, {"environment", command.environment}, {"targets", targets}},
                description);
  write_all(descriptors_.front().get(), description, "a rank's command");
}

bool Handover::serve() {
  const Descriptor peer(::accept4(socket_.get(), nullptr, nullptr, SOCK_CLOEXEC));
  return peer.is_open() && is_same_user(peer) && send_descriptors(peer, descriptors_);
}

void take_over(const std::string& name) {
  std::vector<int> sources = receive_descriptors(name);
  const Json description = read_description(sources.at(0));
  const auto targets = integers_named<int>("targets", description.at("targets"));
  // Copies above every target, so that placing one descriptor cannot overwrite the source of another.
  for (int& source : sources) source = ::fcntl(source, F_DUPFD_CLOEXEC, targets.back() + 1);
  for (std::size_t index = 0; index < targets.size(); ++index) {
    if (::dup2(sources.at(index + 1), targets[index]) < 0) throw_errno("cannot take over a descriptor");
  }
  for (const auto& variable : description.at("environment").items()) {
    if (::setenv(variable.key().c_str(), variable.value().get<std::string>().c_str(), 1) != 0)
      throw_errno("cannot set a variable");
  }
  auto arguments = description.at("arguments").get<std::vector<std::string>>();
  std::vector<char*> pointers(arguments.size() + 1, nullptr);
  for (std::size_t index = 0; index < arguments.size(); ++index) pointers[index] = arguments[index].data();
  ::execv(arguments.at(0).c_str(), pointers.data());
  throw_errno("cannot run " + arguments.at(0));
}

}  // namespace gpuvet::launch
