#include "workers/onnx/session.hpp"

#include <fmt/format.h>

#include <array>

#include "base/text.hpp"
#include "protocol/return_code.hpp"
#include "workers/sdk/job.hpp"

namespace gpuvet::ort {
namespace {

void add_cuda(const Runtime& runtime, Handle settings, int gpu) {
  constexpr const char* action = "start its CUDA provider, which needs the CUDA and cuDNN that it was built for";
  const Owned cuda = runtime.make(action, api::release_cuda_provider_options, api::create_cuda_provider_options);
  const std::string number = std::to_string(gpu);
  const std::array keys{"device_id"};
  const std::array values{number.c_str()};
  runtime.call(action, api::update_cuda_provider_options, cuda.get(), keys.data(), values.data(), keys.size());
  runtime.call(action, api::session_options_append_execution_provider_cuda_v2, settings, cuda.get());
}

Owned load_model(const Runtime& runtime, const fs::path& model, const SessionOptions& options) {
  constexpr const char* action = "take a setting";
  constexpr int all_optimizations = 99;
  const Owned settings = runtime.make(action, api::release_session_options, api::create_session_options);
  runtime.call(action, api::set_session_graph_optimization_level, settings.get(),
               options.optimization == 3 ? all_optimizations : options.optimization);
  runtime.call(action, api::set_intra_op_num_threads, settings.get(), options.threads);
  if (!options.profile.empty()) runtime.call(action, api::enable_profiling, settings.get(), options.profile.c_str());
  if (options.gpu) add_cuda(runtime, settings.get(), *options.gpu);
  return runtime.make("load the model", api::release_session, api::create_session, runtime.environment(), model.c_str(),
                      settings.get());
}

Input describe_input(const Runtime& runtime, Handle session, std::size_t index) {
  constexpr const char* action = "describe an input";
  Input input{.name = runtime.text(action, api::session_get_input_name, session, index)};
  const Owned type = runtime.make(action, api::release_type_info, api::session_get_input_type_info, session, index);
  auto* const tensor = runtime.get<Handle>(action, api::cast_type_info_to_tensor_info, type.get());
  if (tensor == nullptr) {
    throw sdk::JobError(return_code::invalid_argument,
                        fmt::format("the input '{}' is not a tensor", printable(input.name)));
  }
  input.type = runtime.get<int>(action, api::get_tensor_element_type, tensor);
  input.shape.resize(runtime.get<std::size_t>(action, api::get_dimensions_count, tensor));
  runtime.call(action, api::get_dimensions, tensor, input.shape.data(), input.shape.size());
  return input;
}

}  // namespace

Session::Session(const Runtime& runtime, const fs::path& model, const SessionOptions& options)
    : runtime_(runtime), handle_(load_model(runtime, model, options)) {
  constexpr const char* action = "describe the model";
  const auto input_count = runtime.get<std::size_t>(action, api::session_get_input_count, handle_.get());
  for (std::size_t i = 0; i < input_count; ++i) inputs_.push_back(describe_input(runtime, handle_.get(), i));
  const auto output_count = runtime.get<std::size_t>(action, api::session_get_output_count, handle_.get());
  for (std::size_t i = 0; i < output_count; ++i) {
    output_names_.push_back(runtime.text(action, api::session_get_output_name, handle_.get(), i));
  }
}

std::vector<Owned> Session::run(const std::vector<Owned>& tensors) const {
  std::vector<const char*> names;
  std::vector<Handle> values;
  for (std::size_t i = 0; i < inputs_.size(); ++i) {
    names.push_back(inputs_[i].name.c_str());
    values.push_back(tensors.at(i).get());
  }
  for (const std::string& name : output_names_) names.push_back(name.c_str());
  std::vector<Handle> made(output_names_.size());
  runtime_.call("run the model", api::run, handle_.get(), nullptr, names.data(), values.data(), values.size(),
                names.data() + values.size(), made.size(), made.data());
  std::vector<Owned> outputs;
  outputs.reserve(made.size());
  for (Handle value : made) outputs.push_back(runtime_.own(value, api::release_value));
  return outputs;
}

std::string Session::take_profile() const {
  const fs::path file = runtime_.text("end its profile", api::session_end_profiling, handle_.get());
  std::string profile = read_if_readable(file).value_or("");
  std::error_code ignored;
  fs::remove(file, ignored);
  return profile;
}

}  // namespace gpuvet::ort
