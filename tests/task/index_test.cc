#include "task/index.h"

#include <gtest/gtest.h>

#include <array>
#include <functional>
#include <numeric>
#include <random>

namespace landrace {
namespace {

using Point = std::array<int64_t, 3>;

// An Index beside the same arithmetic done on plain numbers.
struct Modelled {
  Index index;
  std::function<int64_t(const Point&)> value;
};

Modelled RandomIndex(const Point& extents, int depth, std::mt19937_64& random) {
  if (depth == 0) {
    const int id = static_cast<int>(random() % 3);
    return {Index::Variable(id, extents[id]), [id](const Point& at) { return at[id]; }};
  }
  const Modelled a = RandomIndex(extents, depth - 1, random);
  const int64_t k = std::array{1, 2, 3, 4, 6, 8, 12, 24}[random() % 8];
  const auto remainder = [k](int64_t x) { return (x % k + k) % k; };
  switch (random() % 7) {
    case 0:
      return {a.index * k, [=](const Point& at) { return a.value(at) * k; }};
    case 1:
      return {k - a.index, [=](const Point& at) { return k - a.value(at); }};
    case 2:
      return {a.index / k,
              [=](const Point& at) { return (a.value(at) - remainder(a.value(at))) / k; }};
    case 3:
      return {a.index % k, [=](const Point& at) { return remainder(a.value(at)); }};
    case 4:
      return {a.index / k * k + a.index % k, a.value};
    default:
      const Modelled b = RandomIndex(extents, depth - 1, random);
      return {a.index * k + b.index,
              [=](const Point& at) { return a.value(at) * k + b.value(at); }};
  }
}

TEST(Index, SimplificationKeepsEveryValueWithinItsBounds) {
  std::mt19937_64 random(7);
  for (int round = 0; round < 20000; ++round) {
    Point extents;
    for (int64_t& extent : extents) extent = std::array{1, 2, 3, 4, 8, 13, 48, 100}[random() % 8];
    const Modelled made = RandomIndex(extents, 5, random);
    for (int sample = 0; sample < 8; ++sample) {
      Point at;
      for (int i = 0; i < 3; ++i) at[i] = static_cast<int64_t>(random() % extents[i]);
      const int64_t expected = made.value(at);
      ASSERT_EQ(made.index.Evaluate(at), expected) << "round " << round;
      ASSERT_LE(made.index.min(), expected);
      ASSERT_GE(made.index.max(), expected);
    }
  }
}

TEST(Index, FlatteningAndUnflatteningUndoEachOther) {
  std::mt19937_64 random(8);
  for (int round = 0; round < 2000; ++round) {
    Shape shape(1 + random() % 5);
    for (int64_t& size : shape) size = std::array{1, 2, 3, 4, 7, 8, 12}[random() % 7];
    const std::vector<Index> axes = AxisVariables(shape);
    ASSERT_EQ(Unflatten(Flatten(axes, shape), shape), axes) << testing::PrintToString(shape);
    const Index position = Index::Variable(0, ElementCount(shape));
    ASSERT_EQ(Flatten(Unflatten(position, shape), shape), position)
        << testing::PrintToString(shape);
    // As a fold sees a tensor: a row and a column that cut across its axes.
    const int64_t columns = std::gcd(ElementCount(shape), int64_t{24});
    const Index element =
        Index::Variable(0, ElementCount(shape) / columns) * columns + Index::Variable(1, columns);
    ASSERT_EQ(Flatten(Unflatten(element, shape), shape), element) << testing::PrintToString(shape);
  }
}

TEST(Index, PrintsAsC) {
  const Index i = Index::Variable(0, 100);
  const Index j = Index::Variable(1, 100);
  const auto name = [](int id) { return std::string(1, static_cast<char>('i' + id)); };
  EXPECT_EQ((j + i * 7 - 2).ToString(name), "i * 7 + j - 2");
  EXPECT_EQ((9 - i).ToString(name), "9 - i");
  EXPECT_EQ(((i + j) / 3 * 2).ToString(name), "(i + j) / 3 * 2");
  EXPECT_EQ(((i - 1) % 4).ToString(name), "(i + 3) % 4");
}

}  // namespace
}  // namespace landrace
