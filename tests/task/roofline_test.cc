#include "task/roofline.h"

#include <gmock/gmock.h>

#include "tests/task/small_tasks.h"

namespace landrace {
namespace {

constexpr int64_t kSide = 1 << 16;

int64_t ElementsRead(const std::string& compute) {
  return CompulsoryCost(SmallTask("x: f32[1 << 16, 1 << 16]", compute)).read_bytes / 4;
}

TEST(CompulsoryCost, CountsEachTensorOnceInItsOwnType) {
  const Cost cost = CompulsoryCost(MustParse(
      TaskText("x: bf16[rows, cols], w: f32[cols], unused: f32[9], eps: {type: f32, value: 1}",
               "x = x * x * w; y = sum(x, 1) + eps", "outputs: [y]\nupdates: [x]")));
  EXPECT_EQ(cost.read_bytes, 60 * 2 + 10 * 4);
  EXPECT_EQ(cost.written_bytes, 60 * 2 + 6 * 4);
  EXPECT_EQ(cost.flops, 0);
}

TEST(CompulsoryCost, CountsAllWhereThePartsMakeTheWhole) {
  for (const char* compute :
       {"y = softmax(x.T, 0)", "y = x.T.reshape(8, -1)", "y = roll(x, 5, 1)", "y = flip(x, 0, 1)",
        "y = x[:, ::2] + x[:, 1::2]", "y = x[:, 1:] - x[:, :-1]",
        "y = cat([-x[:, 100:], x[:, :100]], 1)", "a, b, c, d = chunk(x, 4, 1); y = a * c + b * d",
        "y = max_pool2d(x[None], 3, 2, 1)", "y = avg_pool2d(x[None], 5, 1, 2)",
        "y = pad(x, (1, 2), 'reflect')", "y = group_norm(x, 32)",
        "y = stack([x[:, 1::2], x[:, ::2]], -1).flatten(1)", "y = x.repeat_interleave(3, 0)",
        "y = x @ x"}) {
    EXPECT_EQ(ElementsRead(compute), kSide * kSide) << compute;
  }
}

TEST(CompulsoryCost, CountsOnlyWhatIsUsed) {
  EXPECT_EQ(ElementsRead("y = exp(x)[:, :10]"), kSide * 10);
  EXPECT_EQ(ElementsRead("y = sum(x, 1)[::4]"), kSide * kSide / 4);
  EXPECT_EQ(ElementsRead("y = max_pool1d(x, 2, 4)"), kSide * kSide / 2);
  EXPECT_EQ(ElementsRead("y = avg_pool1d(x, 3)"), kSide * (kSide - 1));
  EXPECT_EQ(ElementsRead("y = x[0] + x[9]"), kSide * 2);
  EXPECT_EQ(ElementsRead("y = x * 2; y[3:] = 0"), kSide * 3);
  EXPECT_THAT(ElementsRead("y = tril(x)"),
              ::testing::AllOf(::testing::Ge(kSide * kSide / 4), ::testing::Le(kSide * kSide / 2)));
}

TEST(CompulsoryCost, GatherCountsDistinctEntries) {
  const auto rows_read = [](int tokens, int vocab) {
    const std::string inputs = fmt::format("ids: i64[{}], table: f32[{}, 64]", tokens, vocab);
    return (CompulsoryCost(SmallTask(inputs, "y = table[ids]")).read_bytes - tokens * 8) / 256;
  };
  using ::testing::AllOf, ::testing::Gt, ::testing::Le;
  EXPECT_THAT(rows_read(10'000, 10'000'000), AllOf(Gt(9'500), Le(9'990)));
  EXPECT_THAT(rows_read(10'000, 10'000), AllOf(Gt(6'000), Le(6'200)));
  EXPECT_EQ(CompulsoryCost(SmallTask("x: f32[rows, cols], t: i64[rows]", "y = nll_loss(x, t)"))
                .read_bytes,
            6 * (4 + 8));
}

TEST(Roofline, IsTheSlowerOfMemoryAndArithmetic) {
  EXPECT_EQ(CompulsoryCost(SmallTask("x: f32[rows, cols]", "y = x @ x.T")).flops, 2 * 6 * 6 * 10);
  proto::Ceilings ceilings;
  ceilings.set_copy_bytes_per_second(1000);
  ceilings.set_read_bytes_per_second(2000);
  ceilings.set_f32_flops_per_second(5000);
  EXPECT_DOUBLE_EQ(RooflineMs({.read_bytes = 10, .written_bytes = 10}, ceilings), 20);
  EXPECT_DOUBLE_EQ(RooflineMs({.read_bytes = 30, .written_bytes = 10}, ceilings), 30);
  EXPECT_DOUBLE_EQ(RooflineMs({.read_bytes = 30, .written_bytes = 10, .flops = 500}, ceilings),
                   100);
}

}  // namespace
}  // namespace landrace
