#include "task/interpreter.h"

#include <gmock/gmock.h>

#include <cmath>

#include "tests/task/small_tasks.h"

namespace landrace {
namespace {

using ::testing::ElementsAre;

HostTensor OfReals(const std::string& compute, const std::vector<double>& x) {
  const Task task = SmallTask(fmt::format("x: f32[{}]", x.size()), compute);
  return Interpret(task, {{.type = task.inputs[0].type, .reals = x}})[0];
}

HostTensor OfIntegers(const std::string& compute, const std::vector<int64_t>& x) {
  const Task task =
      SmallTask(fmt::format("x: {{type: i32[{}], range: [-9, 9]}}", x.size()), compute);
  return Interpret(task, {{.type = task.inputs[0].type, .integers = x}})[0];
}

TEST(Encoding, EveryShortFloatSurvivesAndHalvesGoToEven) {
  for (DType dtype : {DType::kF16, DType::kBF16}) {
    const TensorType type{dtype, {1}};
    const auto bytes = [](int bits) {
      return std::string{static_cast<char>(bits), static_cast<char>(bits >> 8)};
    };
    for (int bits = 0; bits < 0xffff; ++bits) {
      const HostTensor tensor = Decode(type, bytes(bits));
      const double value = tensor.reals[0];
      if (std::isnan(value)) continue;
      ASSERT_EQ(Encode(tensor), bytes(bits));
      const double next = Decode(type, bytes(bits + 1)).reals[0];
      if (!std::isfinite(next) || !std::isfinite(value)) continue;
      const double middle = (value + next) / 2;
      ASSERT_EQ(RoundTo(dtype, middle), bits % 2 == 0 ? value : next);
      ASSERT_EQ(RoundTo(dtype, std::nextafter(middle, next)), next);
    }
  }
}

TEST(Encoding, KnownValuesHaveTheirBits) {
  EXPECT_EQ(Encode({{DType::kF16, {2}}, {1, -65504}}), std::string("\x00\x3c\xff\xfb", 4));
  EXPECT_EQ(Encode({{DType::kBF16, {1}}, {-2}}), std::string("\x00\xc0", 2));
  EXPECT_EQ(RoundTo(DType::kF16, 65519.9), 65504);
  EXPECT_EQ(RoundTo(DType::kF16, 65520), INFINITY);
  EXPECT_EQ(RoundTo(DType::kBF16, -1e300), -INFINITY);
  EXPECT_TRUE(std::isnan(RoundTo(DType::kBF16, NAN)));
  const HostTensor negative{{DType::kI32, {1}}, {}, {-5}};
  EXPECT_THAT(Decode(negative.type, Encode(negative)).integers, ElementsAre(-5));
}

TEST(Interpreter, OnlyACastRounds) {
  EXPECT_THAT(OfReals("y = x / 3", {1}).reals, ElementsAre(1.0 / 3));
  EXPECT_THAT(OfReals("y = bf16(x / 3) * 3", {1}).reals, ElementsAre(1.001953125));
}

TEST(Interpreter, NumberIsComparedAsAKernelWouldSeeIt) {
  EXPECT_THAT(OfReals("y = x > 0.1", {double{0.1F}, 0.2}).integers, ElementsAre(0, 1));
}

TEST(Interpreter, CastToAnIntegerSaturates) {
  EXPECT_THAT(OfReals("y = i32(x)", {-2.9, 1e20, -INFINITY, NAN}).integers,
              ElementsAre(-2, INT32_MAX, INT32_MIN, 0));
}

TEST(Interpreter, IntegerOperationsAreDefinedEverywhere) {
  EXPECT_THAT(OfIntegers("y = 7 // x", {0, -2, 2}).integers, ElementsAre(0, -4, 3));
  EXPECT_THAT(OfIntegers("y = x // -1", {INT32_MIN}).integers, ElementsAre(INT32_MIN));
  EXPECT_THAT(OfIntegers("y = 1 << x", {33, 31}).integers, ElementsAre(2, INT32_MIN));
  EXPECT_THAT(OfIntegers("y = x < 1 << 40", {5}).integers, ElementsAre(1));
  EXPECT_THAT(OfIntegers("y = (arange(3) + 10)[x]", {-1, 3, -9, 1}).integers,
              ElementsAre(12, 0, 0, 11));
}

TEST(Interpreter, UpdateSeesTheValueBeforeIt) {
  const Task task =
      MustParse(TaskText("x: f32[2]", "y = x * 2; x = flip(x, 0)", "outputs: [y]\nupdates: [x]"));
  const std::vector<HostTensor> outputs = Interpret(task, {{task.inputs[0].type, {1, 2}}});
  EXPECT_THAT(outputs[0].reals, ElementsAre(2, 4));
  EXPECT_THAT(outputs[1].reals, ElementsAre(2, 1));
}

TEST(Interpreter, ProductTooLargeToStoreIsReadThrough) {
  EXPECT_THAT(OfReals("y = exp(x.expand(1 << 45, 2) * 0)[5] + x", {1, 2}).reals, ElementsAre(2, 3));
}

}  // namespace
}  // namespace landrace
