#include <gmock/gmock.h>

#include <cmath>
#include <numeric>

#include "base/error.hpp"
#include "base/shell_words.hpp"
#include "workers/calls/convolution.hpp"
#include "workers/calls/product.hpp"
#include "workers/sdk/half.hpp"

namespace gpuvet::calls {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using Values = std::vector<float>;

constexpr const char* small_product = R"({"name": "cublasGemmEx", "m": 2, "n": 2, "k": 3, "transa": 0, "transb": 0,
                                         "datatype": "float", "use_tensor_core": false})";
constexpr const char* small_convolution = R"({"name": "cudnnConvolutionForward", "algo": 1, "arrayLength": 2,
    "convType": 0, "inputType": 0, "tensorOp": false, "mode": 1, "padA": [0, 0], "filterStrideA": [1, 1],
    "dilationA": [1, 1], "filterDims": [1, 1, 2, 2], "inputDims": [1, 1, 3, 3], "inputStride": [9, 9, 3, 1],
    "outputDims": [1, 1, 2, 2], "outputStride": [4, 4, 2, 1]})";

/// A null takes the key out.
Json changed(const char* keys, const std::string& changes) {
  Json json = Json::parse(keys);
  json.merge_patch(Json::parse('{' + changes + '}'));
  return json;
}
Product product(const std::string& changes) { return Product(Call(changed(small_product, changes))); }
Convolution convolution(const std::string& changes) { return Convolution(Call(changed(small_convolution, changes))); }

Values worked_out(const Reference& reference, std::size_t extent = 0) {
  Values values(std::max(extent, reference.elements), NAN);
  for (std::size_t i = 0; i < reference.elements; ++i) {
    const Expected expected = reference.element(i);
    values.at(expected.offset) = static_cast<float>(expected.value);
  }
  return values;
}

template <class Work>
std::string refusal(const Work& work) {
  try {
    work();
  } catch (const InputError& error) {
    return error.what();
  }
  return "accepted";
}

template <class Kind>
std::set<std::string> stems_of(const std::vector<Call>& calls) {
  std::set<std::string> stems;
  for (const Call& call : calls) stems.insert(Kind(call).stem);
  return stems;
}

TEST(Calls, TheDefaultsHaveSuperBenchsNames) {
  const auto products = stems_of<Product>(default_products());
  EXPECT_EQ(products.size(), 19);
  EXPECT_THAT(products, Contains("name_cublassgemm_k_1024_m_1024_n_7168_transa_1_transb_0"));
  EXPECT_THAT(products, Contains("name_cublasgemmstridedbatchedex_batchcount_160_datatype_half_k_64_m_224_n_224_"
                                 "transa_0_transb_0_use_tensor_core_true"));
  const auto convolutions = stems_of<Convolution>(default_convolutions());
  EXPECT_EQ(convolutions.size(), 18);
  EXPECT_THAT(convolutions,
              Contains("name_cudnnconvolutionbackwarddata_algo_4_arraylength_2_convtype_0_dilationa_[1_1]_filterdims_"
                       "[32_128_3_3]_filterstridea_[1_1]_inputdims_[32_32_14_14]_inputstride_[6272_196_14_1]_inputtype_"
                       "0_mode_1_outputdims_[32_128_14_14]_outputstride_[25088_196_14_1]_pada_[1_1]_tensorop_false"));
}

TEST(Calls, AnObjectIsReadHoweverAShellOrPythonHasLeftIt) {
  const std::string json = R"({"name": "f", "dims": [1, 2], "on": true})";
  for (const auto& words : {std::vector{json},
                            split_shell_words(json),
                            std::vector{json, json},
                            std::vector{'[' + json + ']'},
                            {std::string("{'name':'f','dims':[1,2],'on':True}")}}) {
    const auto calls = parse_calls(words);
    ASSERT_EQ(calls.size(), 1);
    EXPECT_EQ(calls[0].stem(), "name_f_dims_[1_2]_on_true");
  }
  EXPECT_EQ(parse_calls({"{name:", "a}", "{name:b}"}).size(), 2);
  for (const char* text : {"", "5", "[]", "{name: a", "{name: a, m: 1 2}", "name=a"}) {
    EXPECT_THAT(refusal([&] { parse_calls({text}); }), HasSubstr("must be one or more JSON objects")) << text;
  }
}

TEST(Calls, ABadCallIsRefusedWithItsCause) {
  for (const auto& bad : std::map<std::string, std::string>{{R"("name": "cublasSgem")", "did you mean 'cublasSgemm'"},
                                                            {R"("batchcount": 4)", "did you mean 'batchCount'"},
                                                            {R"("datatype": null)", "'datatype' is missing"},
                                                            {R"("k": 0)", "'k' must be a whole number from 1"},
                                                            {R"("m": 1.5)", "'m' must be a whole number"},
                                                            {R"("m": 100000, "n": 100000)", "more than 2^31"}}) {
    EXPECT_THAT(refusal([&] { product(bad.first); }), HasSubstr(bad.second));
  }
  for (const auto& bad :
       std::map<std::string, std::string>{{R"("padA": [1, 1])", "'outputDims' must be [1,1,4,4]"},
                                          {R"("padA": [1])", "'padA' must be a list of 2"},
                                          {R"("outputStride": [4, 4, 1, 1])", "'outputStride' makes elements overlap"},
                                          {R"("filterDims": [1, 2, 2, 2])", "differ in their channels"},
                                          {R"("filterDims": [1, 1, 4, 2])", "the filter is larger"},
                                          {R"("inputType": 1)", "unknown inputType '1'"},
                                          {R"("convType": 2)", "needs an inputType of 2"},
                                          {R"("algo": 8)", "from 0 to 7"}}) {
    EXPECT_THAT(refusal([&] { convolution(bad.first); }), HasSubstr(bad.second));
  }
}

TEST(Product, IsColumnMajorInEachLayout) {
  // [1 2 3; 4 5 6] times [7 8; 9 10; 11 12].
  const std::array a{Values{1, 4, 2, 5, 3, 6}, Values{1, 2, 3, 4, 5, 6}};
  const std::array b{Values{7, 9, 11, 8, 10, 12}, Values{7, 8, 9, 10, 11, 12}};
  for (std::size_t layout = 0; layout < 4; ++layout) {
    const Product one = product(fmt::format(R"("transa": {}, "transb": {})", layout / 2, layout % 2));
    EXPECT_THAT(worked_out(one.reference(a.at(layout / 2), b.at(layout % 2), {})), ElementsAre(58, 139, 64, 154));
  }
}

TEST(Product, ABatchAddsToCOrMultipliesComplexNumbers) {
  const std::string batch = R"("m": 1, "n": 1, "batchCount": 2, )";
  const Values a{1, 2, 3, 4};
  const Values b{5, 6, 7, 8};
  const Values c{100, 200};
  EXPECT_THAT(worked_out(product(batch + R"("k": 2, "name": "cublasSgemmStridedBatched")").reference(a, b, c)),
              ElementsAre(117, 253));
  EXPECT_THAT(worked_out(product(batch + R"("k": 1, "name": "cublasCgemm3mStridedBatched")").reference(a, b, {})),
              ElementsAre(-7, 16, -11, 52));
}

TEST(Convolution, SlidesFlipsPadsAndDilatesItsFilter) {
  const Values x{1, 2, 3, 4, 5, 6, 7, 8, 9};
  const Values w{1, 10, 100, 1000};
  const auto forward = [&](const char* changes) { return worked_out(convolution(changes).reference(x, w, {}, 1)); };
  EXPECT_THAT(forward(""), ElementsAre(5421, 6532, 8754, 9865));
  EXPECT_THAT(forward(R"("mode": 0)"), ElementsAre(1245, 2356, 4578, 5689));
  EXPECT_THAT(forward(R"("padA": [1, 1], "filterStrideA": [2, 2])"), ElementsAre(1000, 3200, 7040, 9865));
  EXPECT_THAT(forward(R"("dilationA": [2, 2], "outputDims": [1, 1, 1, 1])"), ElementsAre(9731));
  EXPECT_THAT(forward(R"("inputStride": [9, 9, 1, 3])"), ElementsAre(5241, 8574, 6352, 9685));
}

TEST(Convolution, BothGradientsAreTheAdjointsOfTheForwardPass) {
  const auto dot = [](const Values& some, const Values& all) {
    return std::inner_product(some.begin(), some.end(), all.begin(), 0.0, std::plus<>(),
                              [](double one, double other) { return std::isnan(one) ? 0 : one * other; });
  };
  for (const int mode : {0, 1}) {
    const auto of = [&](const char* name, const char* x_side, const char* y_side) {
      // x has its channels last, and gaps.
      return convolution(fmt::format(
          R"("name": "cudnnConvolution{0}", "mode": {1}, "arrayLength": 3, "padA": [1, 0, 2],
             "filterStrideA": [2, 1, 3], "dilationA": [1, 2, 1], "filterDims": [4, 3, 3, 2, 2],
             "{2}Dims": [2, 3, 5, 4, 6], "{2}Stride": [500, 1, 96, 24, 4],
             "{3}Dims": [2, 4, 3, 2, 3], "{3}Stride": [72, 18, 6, 3, 1])",
          name, mode, x_side, y_side));
    };
    const Convolution forward = of("Forward", "input", "output");
    const Values x = random_values(Storage::f32, forward.x.extent(), 1, 0);
    const Values w = random_values(Storage::f32, forward.w.extent(), 1, 1);
    const Values y = random_values(Storage::f32, forward.y.extent(), 1, 2);
    const double whole = dot(worked_out(forward.reference(x, w, {}, 1)), y);
    EXPECT_GT(std::abs(whole), 0.1);
    EXPECT_NEAR(dot(worked_out(of("BackwardData", "output", "input").reference({}, w, y, 1), x.size()), x), whole,
                1e-4);
    EXPECT_NEAR(dot(worked_out(of("BackwardFilter", "input", "output").reference(x, {}, y, 1)), w), whole, 1e-4);
  }
}

TEST(Audit, AllowsRoundingAndFindsWrongTilesAndUnwrittenElements) {
  const Product half = product(R"("m": 64, "n": 64, "k": 256, "datatype": "half")");
  const Values a = random_values(Storage::f16, half.a_count(), 7, 0);
  const Values b = random_values(Storage::f16, half.b_count(), 7, 1);
  const Reference reference = half.reference(a, b, {});
  Values c = worked_out(reference);
  for (float& value : c) value = sdk::from_half(sdk::to_half(value));
  const Audit sound = audit(c, reference, 1);
  EXPECT_EQ(sound.compared, c.size());
  EXPECT_EQ(sound.faults(), 0);
  EXPECT_GT(audit(c, half.reference(a, b, {}, 1e-9), 1).wrong, 0);

  Values unwritten = c;
  unwritten[1234] = NAN;
  EXPECT_EQ(audit(unwritten, reference, 1, 0).not_finite, 1);

  std::fill(c.end() - 256, c.end(), 0);
  EXPECT_THAT(audit(c, reference, 1, 0).describe(), HasSubstr("of the 64 elements compared are wrong"));
  EXPECT_NEAR(audit(c, half.reference(a, b, {}, 1.0), 1).error_rate(), 256.0 / 4096, 0.01);
}

TEST(Half, EveryFiniteValueSurvivesTheRoundTrip) {
  EXPECT_EQ(sdk::from_half(0x3C00), 1);
  EXPECT_EQ(sdk::from_half(0xFBFF), -65504);
  EXPECT_EQ(sdk::from_half(1), 0x1p-24);
  EXPECT_TRUE(std::isnan(sdk::from_half(0xFFFF)));
  for (std::uint16_t bits = 0; bits < 0xFC00; ++bits) {
    if (const float value = sdk::from_half(bits); std::isfinite(value)) {
      ASSERT_EQ(sdk::to_half(value), bits);
    }
  }
}

}  // namespace
}  // namespace gpuvet::calls
