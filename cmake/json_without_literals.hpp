#pragma once
#pragma GCC system_header

// nlohmann/json defines the literals _json and _json_pointer, which gpuvet never uses, as inline functions. They make
// every file instantiate a whole parser, which is a quarter of a first build, and no setting turns them off. These
// macros leave each a bare declaration, and give its body to a template that nothing calls. A release that writes
// `operator""_json` without the space is not affected.
#define JSON_USE_GLOBAL_UDLS 0
#define _json                               \
  _gpuvet_unused(const char*, std::size_t); \
  template <class>                          \
  nlohmann::json unused_literal
#define _json_pointer                               \
  _gpuvet_unused_pointer(const char*, std::size_t); \
  template <class>                                  \
  nlohmann::json::json_pointer unused_pointer_literal
#include <nlohmann/json.hpp>
#undef _json
#undef _json_pointer
