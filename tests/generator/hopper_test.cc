// Which of the Contract family's forms an H100 gets. product_test.cc runs them.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "generator/halo_box.h"
#include "tests/generator/cases.h"

namespace landrace {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

Generated Guess(const std::string& inputs, const std::string& compute,
                const std::string& rest = "outputs: [y]", int capability = 90) {
  const Task task = Case{"hopper", inputs, compute, rest}.Parse();
  return Generate(task, FakeCudaDevice(capability), {}).value();
}

std::string Convolving(const std::string& compute, const std::string& rest = "outputs: [y]") {
  return Guess("x: 'f32[64, 32, 64, 64]', w: 'f32[32, 32, 3, 3]'", compute, rest).summary;
}

TEST(Halo, ServesConvolutionsWhoseTapsOverlap) {
  for (const char* compute :
       {"y = conv2d(x, w)", "y = conv2d(x, w, stride=2, padding=1)", "y = conv2d(x, w, dilation=3)",
        "y = conv_transpose2d(x, w, stride=2)", "y = conv2d(x, w[:, :16], groups=2)",
        "y = conv2d(x.transpose(1, 3)[:, :32], w)", "y = max_pool2d(conv2d(x, w), 2)"}) {
    EXPECT_THAT(Convolving(compute), HasSubstr("halos of")) << compute;
  }
  for (const char* compute : {"y = conv2d(x, w[:, :, :1, :1])", "y = conv2d(x, w, stride=3)",
                              "y = conv2d(x[:, :1], w[:, :1])"}) {
    EXPECT_THAT(Convolving(compute), HasSubstr("tiles of")) << compute;
  }
}

TEST(Terms, OnlyTwoBf16PartsMakeAKernelApproximate) {
  const Task task = Case{"terms", "a: 'f32[4096, 512]', b: 'f32[512, 4096]'", "y = a @ b"}.Parse();
  for (const std::string terms : {"split_bf16", "split_mixed", "split_tf32"}) {
    const Generated generated = Generate(task, FakeCudaDevice(90), {{"y.terms", terms}}).value();
    EXPECT_THAT(generated.summary, HasSubstr(terms));
    EXPECT_EQ(generated.approximate, terms == "split_bf16");
  }
}

TEST(Halo, IsNotOfferedWithoutWgmma) {
  EXPECT_THAT(Guess("x: 'f32[64, 32, 64, 64]', w: 'f32[32, 32, 3, 3]'",
                    "y = conv2d(x, w, allow_tf32=True)", "outputs: [y]", 80)
                  .summary,
              HasSubstr("mma in tf32, tiles of"));
}

TEST(Halo, IsKeptAtTheCostOfAPoolingInTheTile) {
  EXPECT_THAT(Convolving("y = max_pool2d(conv2d(x, w), 3)"),
              AllOf(HasSubstr("halos of"), Not(HasSubstr("reduced in the tile"))));
}

TEST(Halo, IsFlatWhereBoxesWouldBeHalfEmpty) {
  EXPECT_THAT(
      Guess("x: 'f32[256, 32, 36, 36]', w: 'f32[64, 32, 3, 3]'", "y = conv2d(x, w)").summary,
      HasSubstr("flat pixels"));
}

HaloAxis AxisOf(int64_t pixels, int64_t taps, int64_t stride, int64_t dilation) {
  HaloAxis axis{.stride = stride, .dilation = dilation};
  axis.kept.Add(0, pixels);
  axis.tap.Add(1, taps);
  return axis;
}

// Counts each pixel that a row of this box makes, and gives whether all its taps read aright.
bool ReadsItsTaps(const HaloAxes& halo, const HaloBox& box, int64_t number, int64_t row,
                  std::map<Shape, int>& made) {
  const auto read_by = [&](int64_t tap) {
    const int64_t place = box.StartOfRow(row / 64 * 64).constant() +
                          row % 64 / 8 * box.StartOfRow(8).constant() + row % 8 +
                          box.StartOfTap(tap).constant();
    Shape at;
    for (const Index& each : box.ImagePlace(number, place)) at.push_back(each.constant());
    return place < box.places() ? at : Shape();
  };
  const Shape first = read_by(0);
  if (box.flat()) {
    const Index place = box.PlaceOfRow(row).back();
    const auto [gaps, exists] = box.GapsBefore(number, place);
    if (exists.constant() < 0 || (place - gaps).constant() >= box.width()) return true;
  }
  for (size_t i = 0; i < first.size(); ++i) {
    if (first[i] >= halo.axes[i].stride * halo.axes[i].pixels()) return true;
  }
  ++made[first];
  for (int64_t tap = 0; tap < halo.taps(); ++tap) {
    Shape expected = first;
    const std::vector<Index> taps = Unflatten(tap, TapShape(halo));
    for (size_t i = 0; i < first.size(); ++i)
      expected[i] += taps[i].constant() * halo.axes[i].dilation;
    if (read_by(tap) != expected) return false;
  }
  return true;
}

TEST(HaloBox, MakesEachPixelOnceFromThePlacesOfItsTaps) {
  for (const HaloAxes& halo :
       {HaloAxes{.axes = {AxisOf(3, 1, 1, 1), AxisOf(11, 3, 1, 2), AxisOf(21, 2, 1, 3)}},
        HaloAxes{.axes = {AxisOf(9, 3, 2, 1), AxisOf(70, 4, 3, 2)}},
        HaloAxes{.axes = {AxisOf(2, 2, 1, 1), AxisOf(5, 3, 1, 1), AxisOf(6, 3, 1, 1)}}}) {
    int64_t pixels = 1;
    for (const HaloAxis& axis : halo.axes) pixels *= axis.pixels();
    const std::vector<HaloBox> boxes = HaloBox::Choices(halo, 128);
    ASSERT_GE(boxes.size(), 3U);
    for (const HaloBox& box : boxes) {
      SCOPED_TRACE(testing::PrintToString(box.pixels()));
      std::map<Shape, int> made;
      for (int64_t at = 0; at < 128 * ElementCount(box.Counts()); ++at)
        ASSERT_TRUE(ReadsItsTaps(halo, box, at / 128, at % 128, made)) << at;
      EXPECT_THAT(made,
                  AllOf(testing::SizeIs(pixels), testing::Each(testing::Pair(testing::_, 1))));
    }
  }
}

TEST(CopyEngine, ReadsAlignedMatricesWhereTheyLie) {
  const std::string halves = "a: 'bf16[4096, 4096]', b: 'bf16[4096, 4096]'";
  for (const char* compute :
       {"y = a @ b", "y = a.T @ b", "y = linear(a, b)", "y = a[8:] @ b[:, 8:]"}) {
    EXPECT_THAT(Guess(halves, compute).summary,
                AllOf(HasSubstr("by TMA"), Not(HasSubstr("packed"))))
        << compute;
  }
  for (const char* compute : {"y = a @ b[:, 1:]", "y = a @ relu(b)", "y = a @ flip(b, [0])"}) {
    EXPECT_THAT(Guess(halves, compute).summary, AllOf(HasSubstr("by TMA"), HasSubstr("packed")))
        << compute;
  }
}

TEST(CopyEngine, StopsAtTheRowsThatThereAre) {
  const Generated generated =
      Guess("x: 'bf16[n, 2, 4096]', w: 'bf16[4096, 4096]'", "y = linear(x, w)",
            "dims: {n: {range: [1, 4096], tune_at: [1024]}}\noutputs: [y]");
  EXPECT_THAT(generated.source,
              AllOf(HasSubstr("{4096, unsigned(n * 2), 1, 1}"), HasSubstr("cdiv(n * 2, 128)")));
}

TEST(RowsInTiles, TakeASoftmaxOverChannels) {
  for (const char* compute : {"y = softmax(conv2d(x, w), 1)", "y = logsumexp(conv2d(x, w), 1)"})
    EXPECT_THAT(Convolving(compute), AllOf(HasSubstr("reduced in the tile"), Not(HasSubstr(";"))));
  EXPECT_THAT(Convolving("y = softmax(conv2d(x, w), 3)"), HasSubstr("fold"));
  EXPECT_THAT(Convolving("s = relu(conv2d(x, w)); y = softmax(s, 1)", "outputs: [y, s]"),
              HasSubstr("fold"));
}

TEST(PartialStatistics, ServeSumsAndVariancesOfWholeImages) {
  for (const char* compute :
       {"y = var(conv2d(x, w), [0, 2, 3])", "y = mean(relu(conv2d(x, w)), [2, 3])"})
    EXPECT_THAT(Convolving(compute), HasSubstr("partial statistics")) << compute;
  for (const char* compute : {"y = amax(conv2d(x, w), [2, 3])", "y = var(conv2d(x, w), [0, 1, 2])"})
    EXPECT_THAT(Convolving(compute), Not(HasSubstr("partial statistics"))) << compute;
}

TEST(PartialStatistics, LeaveResultsThatNothingElseNeedsUnwritten) {
  const std::string inputs = "x: 'f32[64, 32, 66, 66]', w: 'f32[32, 32, 3, 3]'";
  const std::string compute = "s = relu(conv2d(x, w)); y = mean(s, [2, 3])";
  EXPECT_THAT(Guess(inputs, compute).source, Not(HasSubstr("f32[8388608]")));
  EXPECT_THAT(Guess(inputs, compute, "outputs: [y, s]").source, HasSubstr("s_out + "));
}

TEST(PartialStatistics, KeepTheNewValueOfAnUpdatedImage) {
  const Generated generated =
      Guess("x: 'f32[64, 32, 64, 64]', w: 'f32[32, 32, 3, 3]'",
            "x = relu(conv2d(x, w, padding=1)); y = mean(x, [2, 3])", "outputs: [y]\nupdates: [x]");
  ASSERT_THAT(generated.summary, HasSubstr("partial statistics"));
  EXPECT_THAT(generated.source,
              testing::ContainsRegex("\n    float\\* __restrict__ x[a-z_0-9]*_scratch"));
}

TEST(Halo, CountsChunksInTheWidthOfItsAddresses) {
  EXPECT_THAT(
      Guess("x: 'f32[1, 64, 6400, 6400]', w: 'f32[16, 64, 3, 3]'", "y = conv2d(x, w)").source,
      HasSubstr("for (long long tile_run = 0;"));
}

TEST(CopyEngine, HasThePackedOperandsTermsInItsOwnOrder) {
  const Generated generated = Guess("x: 'f32[4, 3, 216, 216]', w: 'f32[256, 3, 12, 12]'",
                                    "y = conv2d(x, w, stride=12, allow_tf32=True)");
  ASSERT_THAT(generated.summary,
              testing::ContainsRegex("packed rows x [0-9]+ copied columns.*by TMA"));
  // Each three parts of 4 terms are a line of the window.
  EXPECT_THAT(generated.source, HasSubstr("column / 3 % 12 * 216"));
}

TEST(RowsInTiles, ReadNoIndexForARowThatOnlyFillsTheWindow) {
  const Generated generated = Guess("x: 'f32[3, 50, 64]', rows: 'i64[40]', w: 'f32[64, 200]'",
                                    "y = softmax(x[:, rows] @ w, 1)");
  ASSERT_THAT(generated.summary, HasSubstr("reduced in the tile"));
  EXPECT_THAT(generated.source, Not(HasSubstr("> x_held")));
}

TEST(FastMath, ComputesMishAndGeluAsOneFunction) {
  EXPECT_THAT(Guess("x: 'f32[4096]'", "y = mish(x)").source,
              AllOf(HasSubstr("fast_tanh_softplus("), Not(HasSubstr("log1pf"))));
  EXPECT_THAT(Guess("x: 'f32[4096]'", "y = gelu(x)").source, HasSubstr("fast_one_plus_erf("));
  // Near 0, only the library's keeps its digits.
  EXPECT_THAT(Guess("x: 'f32[4096]'", "y = erf(x) / 3").source, HasSubstr("erff("));
}

}  // namespace
}  // namespace landrace
