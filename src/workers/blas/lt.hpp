#pragma once

#include <cublasLt.h>

#include <memory>
#include <string_view>
#include <type_traits>

namespace gpuvet::gpu {

/// Throws sdk::JobError unless `status` is success. `action` completes "cuBLASLt could not ...".
void check(cublasStatus_t status, std::string_view action);

/// Owns one of cuBLASLt's handles.
template <class Handle>
using Lt = std::unique_ptr<std::remove_pointer_t<Handle>, cublasStatus_t (*)(Handle)>;

template <class Handle, class... Parameters, class... Arguments>
Lt<Handle> make_lt(cublasStatus_t (*create)(Handle*, Parameters...), cublasStatus_t (*destroy)(Handle),
                   Arguments... arguments) {
  Handle handle = nullptr;
  check(create(&handle, arguments...), "start");
  return {handle, destroy};
}

/// `set` is the library's attribute setter for the handle's kind. The value's type must be the documented one.
template <class Setter, class Owner, class Attribute, class Value>
void set_attribute(Setter set, const Owner& handle, Attribute attribute, const Value& value) {
  check(set(handle.get(), attribute, static_cast<const void*>(&value), sizeof(Value)), "take a setting");
}

}  // namespace gpuvet::gpu
