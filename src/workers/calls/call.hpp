#pragma once

#include <string>
#include <vector>

#include "base/json.hpp"

/// What `cublas-function` and `cudnn-function` share: single calls of a library, described in JSON.
namespace gpuvet::calls {

/// One object of `config_json_str`. Its readers throw InputError, which names the key and the call.
class Call {
 public:
  explicit Call(Json keys) : keys_(std::move(keys)) {}

  /// What its metrics' names start with: "name_cublassgemm_k_1024_m_1024_n_7168_transa_1_transb_0".
  std::string stem() const;

  bool has(const char* key) const { return keys_.contains(key); }
  int integer(const char* key, int least, int most) const;
  std::vector<int> integers(const char* key, std::size_t count, int least) const;
  bool flag(const char* key) const;
  /// The value's place among `choices`.
  std::size_t choice(const char* key, const std::vector<std::string>& choices) const;
  /// A mistyped key would be in the metric's name, and have no effect on its value.
  void allow_only(const std::vector<std::string>& keys) const;

  [[noreturn]] void refuse(const std::string& reason) const;

 private:
  const Json& at(const char* key) const;

  Json keys_;
};

/// The distinct calls in the words of `config_json_str`. A suite's values are split as a shell would split them, so
/// an object may span several words, and may have lost its quotes. Throws InputError.
std::vector<Call> parse_calls(const std::vector<std::string>& words);

}  // namespace gpuvet::calls
