#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

/// The part of ONNX Runtime's C API that we use, so that building needs none of it. That API is a table of functions
/// to which releases only append, and its enums are ints.
namespace gpuvet::ort {

/// Any of its objects.
using Handle = void*;
using Owned = std::unique_ptr<void, void (*)(Handle)>;

/// A function's place in `struct OrtApi` of onnxruntime_c_api.h. It gives a status, which is null for success.
template <class... Arguments>
struct Entry {
  std::size_t place;
};
/// The same for a function that frees an object.
struct Release {
  std::size_t place;
};

namespace api {

inline constexpr Entry<int, const char*, Handle*> create_env{3};
inline constexpr Entry<Handle> disable_telemetry_events{6};
inline constexpr Entry<Handle, const char*, Handle, Handle*> create_session{7};
inline constexpr Entry<Handle, Handle, const char* const*, const Handle*, std::size_t, const char* const*, std::size_t,
                       Handle*>
    run{9};
inline constexpr Entry<Handle*> create_session_options{10};
inline constexpr Entry<Handle, const char*> enable_profiling{14};
inline constexpr Entry<Handle, int> set_session_graph_optimization_level{23};
inline constexpr Entry<Handle, int> set_intra_op_num_threads{24};
inline constexpr Entry<Handle, std::size_t*> session_get_input_count{30};
inline constexpr Entry<Handle, std::size_t*> session_get_output_count{31};
inline constexpr Entry<Handle, std::size_t, Handle*> session_get_input_type_info{33};
inline constexpr Entry<Handle, std::size_t, Handle, char**> session_get_input_name{36};
inline constexpr Entry<Handle, std::size_t, Handle, char**> session_get_output_name{37};
inline constexpr Entry<Handle, const std::int64_t*, std::size_t, int, Handle*> create_tensor_as_ort_value{48};
inline constexpr Entry<Handle, int*> is_tensor{50};
inline constexpr Entry<Handle, void**> get_tensor_mutable_data{51};
inline constexpr Entry<Handle, Handle*> cast_type_info_to_tensor_info{55};
inline constexpr Entry<Handle, int*> get_tensor_element_type{60};
inline constexpr Entry<Handle, std::size_t*> get_dimensions_count{61};
inline constexpr Entry<Handle, std::int64_t*, std::size_t> get_dimensions{62};
inline constexpr Entry<Handle, std::size_t*> get_tensor_shape_element_count{64};
inline constexpr Entry<Handle, Handle*> get_tensor_type_and_shape{65};
inline constexpr Entry<Handle, void*> allocator_free{76};
inline constexpr Entry<Handle*> get_allocator_with_default_options{78};
inline constexpr Entry<Handle, Handle, char**> session_end_profiling{110};
inline constexpr Entry<char***, int*> get_available_providers{125};
inline constexpr Entry<char**, int> release_available_providers{126};
inline constexpr Entry<Handle, Handle> session_options_append_execution_provider_cuda_v2{204};
inline constexpr Entry<Handle*> create_cuda_provider_options{205};
inline constexpr Entry<Handle, const char* const*, const char* const*, std::size_t> update_cuda_provider_options{206};

inline constexpr Release release_env{92};
inline constexpr Release release_status{93};
inline constexpr Release release_session{95};
inline constexpr Release release_value{96};
inline constexpr Release release_type_info{98};
inline constexpr Release release_tensor_type_and_shape_info{99};
inline constexpr Release release_session_options{100};
inline constexpr Release release_cuda_provider_options{208};

}  // namespace api

/// The loaded library, with its one environment.
class Runtime {
 public:
  /// Throws sdk::JobError.
  Runtime();

  /// Throws sdk::JobError if it fails. `action` completes "ONNX Runtime could not ...".
  template <class... Arguments>
  void call(std::string_view action, Entry<Arguments...> entry, std::type_identity_t<Arguments>... arguments) const {
    check(function<Handle(Arguments...)>(entry.place)(arguments...), action);
  }
  /// For a function whose last argument takes its answer.
  template <class Answer, class... Arguments, class... Given>
  Answer get(std::string_view action, Entry<Arguments...> entry, Given... given) const {
    Answer answer{};
    call(action, entry, given..., &answer);
    return answer;
  }
  /// The same for an answer that is a new object, or a text.
  template <class... Arguments, class... Given>
  Owned make(std::string_view action, Release release, Entry<Arguments...> entry, Given... given) const {
    return own(get<Handle>(action, entry, given...), release);
  }
  template <class... Arguments, class... Given>
  std::string text(std::string_view action, Entry<Arguments...> entry, Given... given) const {
    char* const answer = get<char*>(action, entry, given..., allocator());
    std::string copy = answer;
    call(action, api::allocator_free, allocator(), answer);
    return copy;
  }
  Owned own(Handle handle, Release release) const { return {handle, function<void(Handle)>(release.place)}; }

  Handle environment() const { return environment_.get(); }
  /// Of the host's memory.
  Handle allocator() const { return get<Handle>("start", api::get_allocator_with_default_options); }
  /// Whether it was built with that one, such as "CUDAExecutionProvider".
  bool has_provider(std::string_view name) const;
  /// "ONNX Runtime 1.30.0 (/path/of/the/library)".
  const std::string& title() const { return title_; }

 private:
  template <class Signature>
  Signature* function(std::size_t place) const {
    return reinterpret_cast<Signature*>(table_[place]);
  }
  void check(Handle status, std::string_view action) const;

  void* const* table_ = nullptr;
  std::string title_;
  Owned environment_{nullptr, nullptr};
};

}  // namespace gpuvet::ort
