#pragma once

#include <array>
#include <initializer_list>
#include <memory>
#include <string>

namespace gpuvet::machine {

/// One of the driver's libraries, loaded at run time so that gpuvet also starts on a machine without them.
class DriverLibrary {
 public:
  explicit DriverLibrary(const std::string& soname);

  bool is_loaded() const { return handle_ != nullptr; }
  /// Why it is not loaded.
  const std::string& problem() const { return problem_; }
  /// The first of these that it has, or null.
  void* find(std::initializer_list<const char*> symbols) const;

 private:
  struct Close {
    void operator()(void* handle) const;
  };
  std::unique_ptr<void, Close> handle_;
  std::string problem_;
};

/// A function that an older or newer driver may lack. Calling it then gives the status `Missing`.
template <class Signature, auto Missing>
class DriverFunction;

template <class Status, class... Arguments, auto Missing>
class DriverFunction<Status(Arguments...), Missing> {
 public:
  /// `symbols` are names for the same signature, the preferred one first.
  DriverFunction(const DriverLibrary& library, std::initializer_list<const char*> symbols)
      : function_(reinterpret_cast<Status (*)(Arguments...)>(library.find(symbols))) {}

  Status operator()(Arguments... arguments) const { return function_ != nullptr ? function_(arguments...) : Missing; }

 private:
  Status (*function_)(Arguments...);
};

/// Room for any name, number or UUID that the driver writes, with a last byte that it is not told of.
class DriverText {
 public:
  static constexpr int capacity = 255;

  char* data() { return bytes_.data(); }
  std::string str() const { return bytes_.data(); }

 private:
  std::array<char, capacity + 1> bytes_{};
};

}  // namespace gpuvet::machine
