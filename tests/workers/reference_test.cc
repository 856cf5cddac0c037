// Tasks whose truth is a kernel. A graph gives each its outputs' types, and is then dropped.
#include "tests/workers/trial_testing.h"
#include "workers/station.h"

namespace landrace {
namespace {

using testing::AllOf;
using testing::Contains;
using testing::HasSubstr;

class ReferenceTest : public InProcessTrial {};
INSTANTIATE_ON_EACH_TARGET(ReferenceTest);

TEST_P(ReferenceTest, ASumMayTakeAnotherOrderWhicheverOfTheTwoIsMoreExact) {
  Begin(TaskOf("x: 'f32[200000]'", "y = sum(x, 0)"), 1, R"(
KERNEL k(GLOBAL const float* x, GLOBAL float* y, int way) {
  const int block = way == 0 ? 200000 : way == 1 ? 400 : 32;
  float total = 0;
  for (int start = 0; start < 200000; start += block) {
    float part = 0;
    for (int i = start; i < start + block; ++i) part += way == 3 && i == 77777 ? 0 : x[i] * 1.1f;
    total += part;
  }
  y[0] = total;
})");
  // Way 0 loses a part in a thousand at an offset, and no small change to the inputs shows that.
  ASSERT_OK(Load(0));
  EXPECT_EQ(Fault(1), "");
  EXPECT_THAT(notes_, Contains(HasSubstr("ill-conditioned on input family \"offset\"")));
  EXPECT_THAT(Fault(3), HasSubstr("y[0] is"));
  ASSERT_OK(Load(1));
  EXPECT_EQ(Fault(2), "");
  EXPECT_THAT(Fault(3), HasSubstr("y[0] is"));
}

TEST_P(ReferenceTest, BoundsWidenWithTheConditionNumberButNotForAnUnstableFormula) {
  Begin(TaskOf("x: 'f32[8, 512]'", "y = x"), 8, R"(
KERNEL k(GLOBAL const float* x, GLOBAL float* y, int way) {
  x += THREAD * 512, y += THREAD * 512;
  float mean = 0, spread = 0;
  for (int i = 0; i < 512; ++i) {
    const float step = x[i] - mean;
    mean += way == 1 ? step / (i + 1) : x[i] / 512;
    if (way == 1) spread += step * (x[i] - mean);
  }
  for (int i = 0; i < 512 && way != 1; ++i) spread += way == 2 ? x[i] * x[i] : (x[i] - mean) * (x[i] - mean);
  const float variance = spread / (way == 3 ? 511 : 512) - (way == 2 ? mean * mean : 0);
  for (int i = 0; i < 512; ++i) y[i] = (x[i] - mean) * rsqrt(variance + 1e-5f);
})");
  ASSERT_OK(Load(0));
  EXPECT_EQ(Fault(1), "");
  EXPECT_FALSE(trial_->constant());
  EXPECT_THAT(Fault(2), HasSubstr("family \"offset\""));
  EXPECT_THAT(Fault(3), HasSubstr("times a constant, about 1 - 0.00098"));
}

TEST_P(ReferenceTest, ItsOverflowIsNoTruthAndItsMasksHideNothing) {
  Begin(TaskOf("x: 'f32[8, 512]'", "y = x"), 8, R"(
KERNEL k(GLOBAL const float* x, GLOBAL float* y, int way) {
  x += THREAD * 512, y += THREAD * 512;
  float top = way == 0 ? 0 : -INFINITY, sum = 0;
  for (int i = 0; i < 500 && way != 0; ++i) top = fmax(top, x[i]);
  for (int i = 0; i < (way == 2 ? 499 : 500); ++i) sum += exp(x[i] - top);
  for (int i = 0; i < 512; ++i) y[i] = i < 500 ? exp(x[i] - top) / sum : -1e9f;
})");
  ASSERT_OK(Load(0));
  EXPECT_EQ(Fault(1), "");
  EXPECT_THAT(notes_, Contains(HasSubstr("\"offset\": the reference gives NaN")));
  EXPECT_THAT(Fault(2), HasSubstr("family \"signed\""));
}

TEST_P(ReferenceTest, NarrowInputsDoNotLoosenAWideOutput) {
  Begin(TaskOf("x: 'bf16[8, 2048]', r: 'f32[8, 1]'", "r = r + sum(x, 1)", "updates: [r]"), 8,
        std::string(kBf16Functions) + R"(
KERNEL k(GLOBAL const unsigned short* x, GLOBAL float* r, int way) {
  x += THREAD * 2048;
  float sum = 0;
  for (int i = 0; i < 2048; ++i) {
    const float term = widen(x[way == 1 ? 2047 - i : i]) * 0.3f;
    sum += way == 2 ? widen(narrow(term)) : term;
  }
  r[THREAD] += sum;
})");
  ASSERT_OK(Load(0));
  EXPECT_EQ(Fault(1), "");
  EXPECT_THAT(Fault(2), AllOf(HasSubstr("r["), HasSubstr("family \"signed\"")));
}

TEST_P(ReferenceTest, AnF32InputDoesNotLoosenAnF64Output) {
  Begin(TaskOf("a: 'f32[64, 32]', x: 'f64[32]'", "y = a @ x"), 64, R"(
KERNEL k(GLOBAL const float* a, GLOBAL const double* x, GLOBAL double* y, int way) {
  double sum = 0;
  for (int turn = 0; turn < 32; ++turn) {
    const int i = way == 1 ? 31 - turn : turn;
    sum += a[THREAD * 32 + i] * (way == 2 ? (double)(float)x[i] : x[i]);
  }
  y[THREAD] = sum;
})");
  ASSERT_OK(Load(0));
  EXPECT_EQ(Fault(1), "");
  EXPECT_THAT(Fault(2), HasSubstr("f32 arithmetic or an f32 constant"));
}

TEST_P(ReferenceTest, AnIntegerMayTipOnAStepButIsOtherwiseExact) {
  Begin(TaskOf("x: 'f32[200000]'", "y = i32(x)"), 8, R"(
KERNEL k(GLOBAL const float* x, GLOBAL int* y, int way) {
  for (int i = THREAD * 25000; i < THREAD * 25000 + 25000; ++i) {
    const float scaled = way == 1 ? x[i] * (1 / 0.013f) : x[i] / 0.013f;
    y[i] = (int)rint(fmin(fmax(scaled, way == 2 ? -300.f : -301.f), 300.f));
  }
})");
  ASSERT_OK(Load(0));
  EXPECT_EQ(Fault(1), "");
  EXPECT_THAT(notes_, Contains(HasSubstr("on the edge of a step")));
  EXPECT_THAT(Fault(2), HasSubstr("is -300, expected -301"));
}

constexpr const char* kGather = R"(
KERNEL k(GLOBAL float* x, GLOBAL const int* at, GLOBAL float* y, int way) {
  const int i = THREAD;
  if (way == 0) y[i] = x[(long)at[i] << 12];
  if (way == 1) y[i] = x[i] = x[i] + 1;
  if (way == 2) y[i + 1] = x[i];
  if (way == 3) y[i] += x[i];
})";

TEST_P(ReferenceTest, OneThatCannotServeIsTheTasksError) {
  Begin(TaskOf("x: 'f32[8, 512]', at: 'i32[8]'", "y = x"), 4096, kGather);
  EXPECT_THAT(MessageOf(Load(1)),
              HasSubstr("changed the input `x`, which the task must then list"));
  EXPECT_THAT(MessageOf(Load(2)), AllOf(HasSubstr("the reference kernel failed"),
                                        HasSubstr("wrote past the end of `y`")));
  EXPECT_THAT(MessageOf(Load(3)), AllOf(HasSubstr("not repeatable: y[0, 0] was nan in one run"),
                                        HasSubstr("under `zero`")));
  EXPECT_EQ(Load(4), absl::InvalidArgumentError("the reference kernel writes nothing to `y`"));
}

TEST_P(ReferenceTest, OneThatFaultsIsToldWhichInputsMayBeIndices) {
  Begin(TaskOf("x: 'f32[8, 512]', at: 'i32[8]'", "y = x"), 8, kGather);
  const absl::Status status = Must(Station::Open(GetParam(), {}, nullptr))
                                  ->Load({.key = "gather", .task = WithReference(0)});
  EXPECT_THAT(MessageOf(status), AllOf(HasSubstr("the reference kernel"),
                                       HasSubstr("`at`: an index or a size needs a `range`")));
}

}  // namespace
}  // namespace landrace
