#include "workers/calls/convolution.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>

namespace gpuvet::calls {
namespace {

using Pass = Convolution::Function;

constexpr std::array pass_names{"cudnnConvolutionForward", "cudnnConvolutionBackwardData",
                                "cudnnConvolutionBackwardFilter"};
/// cuDNN's numbers for each function's last algorithm, and for its Winograd that is not fused.
constexpr std::array last_algorithms{7, 5, 6};
constexpr std::array coarse_winograds{7, 5, 5};
/// cuDNN's numbers for float and half, in the order of Storage.
const std::vector<std::string>& type_numbers() {
  static const std::vector<std::string> numbers{"0", "2"};
  return numbers;
}

Pass pass_of(const Call& call) {
  call.allow_only({"name", "algo", "arrayLength", "convType", "dilationA", "filterDims", "filterStrideA", "inputDims",
                   "inputStride", "inputType", "mode", "outputDims", "outputStride", "padA", "tensorOp"});
  return static_cast<Pass>(call.choice("name", {pass_names.begin(), pass_names.end()}));
}

Storage storage_of(const Call& call, const char* key) { return static_cast<Storage>(call.choice(key, type_numbers())); }

Layout packed(const std::vector<int>& sizes) {
  Layout layout{sizes, std::vector<int>(sizes.size(), 1)};
  for (std::size_t axis = sizes.size() - 1; axis > 0; --axis) {
    layout.strides[axis - 1] = layout.strides[axis] * sizes[axis];
  }
  return layout;
}

std::vector<int> read_sizes(const Call& call, const char* key, std::size_t axes) {
  std::vector<int> sizes = call.integers(key, axes, 1);
  double elements = 1;
  for (const int size : sizes) elements *= size;
  if (elements >= max_elements) call.refuse(fmt::format("'{}' makes 2^31 elements or more", key));
  return sizes;
}

Layout read_layout(const Call& call, const char* sizes_key, const char* strides_key, std::size_t axes) {
  Layout layout{read_sizes(call, sizes_key, axes), call.integers(strides_key, axes, 1)};
  std::vector<std::pair<int, int>> by_stride;
  by_stride.reserve(axes);
  for (std::size_t axis = 0; axis < axes; ++axis) by_stride.emplace_back(layout.strides[axis], layout.sizes[axis]);
  std::ranges::sort(by_stride);
  double extent = 1;
  for (const auto& [stride, size] : by_stride) {
    if (size > 1 && stride < extent) call.refuse(fmt::format("'{}' makes elements overlap", strides_key));
    extent += (size - 1.0) * stride;
  }
  if (extent >= max_elements) call.refuse(fmt::format("'{}' spans 2^31 elements or more", strides_key));
  return layout;
}

/// Where in x, w and y a term of the convolution lies, or that along one axis.
using Offsets = std::array<std::size_t, 3>;
constexpr std::size_t in_x = 0;
constexpr std::size_t in_w = 1;
constexpr std::size_t in_y = 2;

Offsets operator+(const Offsets& one, const Offsets& other) {
  return {one[in_x] + other[in_x], one[in_w] + other[in_w], one[in_y] + other[in_y]};
}

/// The terms along an axis of space in which the tensor that is written has the coordinate `place`.
std::vector<Offsets> terms_along(const Convolution& conv, std::size_t axis, std::int64_t place) {
  const std::int64_t step = conv.steps[axis - 2];
  const std::int64_t taps = conv.w.sizes[axis];
  const bool writes_w = conv.function == Pass::backward_filter;
  std::vector<Offsets> terms;
  for (std::int64_t free = 0; free < (writes_w ? conv.y.sizes[axis] : taps); ++free) {
    const std::int64_t tap = writes_w ? place : free;
    const std::int64_t shift =
        ((conv.flips_filter ? taps - 1 - tap : tap) * conv.dilation[axis - 2]) - conv.padding[axis - 2];
    std::int64_t output = writes_w ? free : place;
    if (conv.function == Pass::backward_data) {
      if ((place - shift) % step != 0) continue;
      output = (place - shift) / step;
    }
    const std::int64_t input = (output * step) + shift;
    if (input < 0 || input >= conv.x.sizes[axis] || output < 0 || output >= conv.y.sizes[axis]) continue;
    terms.push_back({static_cast<std::size_t>(input * conv.x.strides[axis]),
                     static_cast<std::size_t>(tap * conv.w.strides[axis]),
                     static_cast<std::size_t>(output * conv.y.strides[axis])});
  }
  return terms;
}

/// x is samples by channels, w filters by channels, and y samples by filters.
Offsets leading(const Convolution& conv, std::int64_t sample, std::int64_t channel, std::int64_t filter) {
  const auto at = [](const Layout& layout, std::int64_t first, std::int64_t second) {
    return static_cast<std::size_t>((first * layout.strides[0]) + (second * layout.strides[1]));
  };
  return {at(conv.x, sample, channel), at(conv.w, filter, channel), at(conv.y, sample, filter)};
}

using Tensors = std::array<std::span<const float>, 3>;

Expected convolved(const Convolution& conv, const Tensors& values, std::size_t element) {
  const auto pass = static_cast<std::size_t>(conv.function);
  const std::size_t written = std::array{in_y, in_x, in_w}.at(pass);
  const Layout& layout = *std::array{&conv.x, &conv.w, &conv.y}.at(written);
  Expected expected;
  std::vector<std::int64_t> place(layout.sizes.size());
  for (std::size_t axis = place.size(); axis-- > 0;) {
    const auto size = static_cast<std::size_t>(layout.sizes[axis]);
    place[axis] = static_cast<std::int64_t>(element % size);
    expected.offset += static_cast<std::size_t>(place[axis] * layout.strides[axis]);
    element /= size;
  }
  std::vector<Offsets> in_space{Offsets{}};
  for (std::size_t axis = 2; axis < place.size(); ++axis) {
    std::vector<Offsets> wider;
    for (const Offsets& along : terms_along(conv, axis, place[axis])) {
      for (const Offsets& so_far : in_space) wider.push_back(so_far + along);
    }
    in_space = std::move(wider);
  }
  const std::size_t one = (written + 1) % 3;
  const std::size_t other = (written + 2) % 3;
  // The sum is over the channels, the filters or the samples: whichever the written tensor lacks.
  const int count = std::array{conv.w.sizes[1], conv.w.sizes[0], conv.x.sizes[0]}.at(pass);
  for (int i = 0; i < count; ++i) {
    Offsets start = leading(conv, place[0], i, place[1]);
    if (written == in_x) start = leading(conv, place[0], place[1], i);
    if (written == in_w) start = leading(conv, i, place[1], place[0]);
    const auto ones = values.at(one).subspan(start.at(one));
    const auto others = values.at(other).subspan(start.at(other));
    for (const Offsets& term : in_space) expected.value += static_cast<double>(ones[term[one]]) * others[term[other]];
  }
  return expected;
}

}  // namespace

std::size_t Layout::elements() const {
  std::size_t count = 1;
  for (const int size : sizes) count *= static_cast<std::size_t>(size);
  return count;
}

std::size_t Layout::extent() const {
  std::int64_t last = 0;
  for (std::size_t axis = 0; axis < sizes.size(); ++axis) last += std::int64_t{sizes[axis] - 1} * strides[axis];
  return static_cast<std::size_t>(last + 1);
}

Convolution::Convolution(const Call& call)
    : stem(call.stem()),
      function(pass_of(call)),
      flips_filter(call.integer("mode", 0, 1) == 0),
      storage(storage_of(call, "inputType")),
      sums(storage_of(call, "convType")),
      uses_tensor_cores(call.flag("tensorOp")) {
  if (call.has("algo")) algorithm = call.integer("algo", 0, last_algorithms.at(static_cast<std::size_t>(function)));
  if (storage == Storage::f32 && sums == Storage::f16) call.refuse("a convType of 2 needs an inputType of 2");
  const auto space = static_cast<std::size_t>(call.integer("arrayLength", 2, 3));
  padding = call.integers("padA", space, 0);
  steps = call.integers("filterStrideA", space, 1);
  dilation = call.integers("dilationA", space, 1);
  w = packed(read_sizes(call, "filterDims", space + 2));
  x = read_layout(call, "inputDims", "inputStride", space + 2);
  y = read_layout(call, "outputDims", "outputStride", space + 2);
  const bool is_swapped = function == Function::backward_data;
  if (is_swapped) std::swap(x, y);
  const char* x_key = is_swapped ? "outputDims" : "inputDims";

  if (x.sizes[1] != w.sizes[1]) call.refuse(fmt::format("'{}' and 'filterDims' differ in their channels", x_key));
  std::vector<std::int64_t> due{x.sizes[0], w.sizes[0]};
  for (std::size_t i = 0; i < space; ++i) {
    const std::int64_t room =
        x.sizes[i + 2] + (2 * std::int64_t{padding[i]}) - (std::int64_t{w.sizes[i + 2] - 1} * dilation[i]) - 1;
    if (room < 0) call.refuse(fmt::format("the filter is larger than '{}' with its padding", x_key));
    due.push_back(1 + (room / steps[i]));
  }
  if (!std::ranges::equal(due, y.sizes)) {
    call.refuse(fmt::format("'{}' must be [{}]", is_swapped ? "inputDims" : "outputDims", fmt::join(due, ",")));
  }
}

Reference Convolution::reference(std::span<const float> x_values, std::span<const float> w_values,
                                 std::span<const float> y_values, int used_algorithm) const {
  const auto pass = static_cast<std::size_t>(function);
  const auto filters = static_cast<std::size_t>(w.sizes[0]);
  const auto channels = static_cast<std::size_t>(w.sizes[1]);
  const std::size_t terms =
      std::array{w.elements() / filters, w.elements() / channels, y.elements() / filters}.at(pass);
  // Even in floats, cuDNN may use TF32.
  const bool is_coarse = sums == Storage::f16 || used_algorithm == coarse_winograds.at(pass);
  return {.elements = std::array{&y, &x, &w}.at(pass)->elements(),
          .terms = terms,
          .allowed_error = allowed_error(is_coarse ? short_sum_error : short_number_error, terms),
          .element = [this, values = Tensors{x_values, w_values, y_values}](std::size_t element) {
            return convolved(*this, values, element);
          }};
}

std::vector<Call> default_convolutions() {
  const std::vector<std::vector<int>> filters{{32, 128, 3, 3}, {1024, 256, 1, 1}, {512, 512, 3, 3}};
  // For the first filter in floats.
  constexpr std::array odd_algorithms{6, 4, 0};
  const std::vector<int> ones{1, 1};
  std::vector<Call> calls;
  for (const Pass pass : {Pass::backward_filter, Pass::backward_data, Pass::forward}) {
    const auto index = static_cast<std::size_t>(pass);
    for (const std::vector<int>& filter : filters) {
      Layout input = packed({32, filter[1], 14, 14});
      Layout output = packed({32, filter[0], 14, 14});
      if (pass == Pass::backward_data) std::swap(input, output);
      for (const bool is_half : {false, true}) {
        Json keys;
        keys["name"] = pass_names.at(index);
        keys["algo"] = filter == filters.front() && !is_half ? odd_algorithms.at(index) : 1;
        keys["inputType"] = is_half ? 2 : 0;
        keys["tensorOp"] = is_half;
        keys["convType"] = 0;
        keys["mode"] = 1;
        keys["arrayLength"] = 2;
        keys["padA"] = std::vector<int>(2, filter[2] / 2);
        keys["filterStrideA"] = ones;
        keys["dilationA"] = ones;
        keys["filterDims"] = filter;
        keys["inputDims"] = input.sizes;
        keys["inputStride"] = input.strides;
        keys["outputDims"] = output.sizes;
        keys["outputStride"] = output.strides;
        calls.emplace_back(keys);
      }
    }
  }
  return calls;
}

}  // namespace gpuvet::calls
