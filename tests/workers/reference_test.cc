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

TEST_P(ReferenceTest, ItsLongSumDoesNotBindAMoreExactKernel) {
  Begin(TaskOf("x: 'f32[2, 65536]'", "y = x; z = x", "outputs: [y, z]"), 2, R"(
KERNEL k(GLOBAL const float* x, GLOBAL float* y, GLOBAL float* z, int way) {
  x += THREAD * 65536, y += THREAD * 65536, z += THREAD * 65536;
  float top = -INFINITY, sum = 0;
  double exact = 0;
  for (int i = 0; i < 65536; ++i) top = fmax(top, x[i]);
  for (int i = 0; i < 65536; ++i) y[i] = exp(x[i] - top), sum += y[i], exact += y[i];
  if (way == 2) exact -= y[65535];
  if (way != 0) sum = (float)exact * (way == 3 ? 1.0002f : 1);
  for (int i = 0; i < 65536; ++i) y[i] /= sum, z[i] = (x[i] + 1) * (way == 4 && top < 1 ? 1.0002f : 1);
})");
  ASSERT_OK(Load(0));
  EXPECT_EQ(Fault(1), "");
  EXPECT_THAT(notes_, Contains(HasSubstr("a long sum in the reference may lose this much")));
  EXPECT_THAT(Fault(2), HasSubstr("y["));
  EXPECT_THAT(Fault(3), AllOf(HasSubstr("family \"signed\""), HasSubstr("a `tolerance`")));
  // No sum leads to z, so its long rows excuse nothing.
  EXPECT_THAT(Fault(4), HasSubstr("z["));
}

TEST_P(ReferenceTest, TiesAndZerosAreTriedWhereItHasAnAnswerForThem) {
  Begin(TaskOf("x: 'f32[64, 8]'", "y = x; z = x; q = i32(x)", "outputs: [y, z, q]"), 64, R"(
KERNEL k(GLOBAL const float* x, GLOBAL float* y, GLOBAL float* z, GLOBAL int* q, int way) {
  x += THREAD * 8, y += THREAD * 8, z += THREAD * 8, q += THREAD * 8;
  float top = way == 3 ? 0 : 1e-10f;
  for (int i = 0; i < 8; ++i) top = fmax(top, fabs(x[i]));
  const bool minds_ties = way != 1 || top > 900;  // At an offset, values tie by chance.
  for (int i = 0; i < 8; ++i) {
    int rank = 0;
    for (int j = 0; j < 8; ++j) rank += x[j] < x[i] || (minds_ties && x[j] == x[i] && j < i);
    y[rank] = x[i];
    z[i] = x[i] > 0 || (way == 2 && x[i] == 0) ? 1 : 0.5f;
    q[i] = (int)rint(fmax(way == 4 ? x[i] * (127 / top) : x[i] / (top / 127), -127.f));
  }
})");
  ASSERT_OK(Load(0));
  EXPECT_EQ(Fault(4), "");
  EXPECT_THAT(Fault(1), AllOf(HasSubstr("y["), HasSubstr("\"ties\"")));
  EXPECT_THAT(Fault(2), AllOf(HasSubstr("z["), HasSubstr("\"ties\"")));
  EXPECT_THAT(Fault(3), AllOf(HasSubstr("is -127, expected 0"), HasSubstr("\"zero lines\"")));
  ASSERT_OK(Load(3));
  EXPECT_EQ(Fault(0), "");
  EXPECT_THAT(notes_, Contains(HasSubstr("the reference seems to divide by zero")));
  ASSERT_OK(Load(1));
  EXPECT_EQ(Fault(0), "");
  EXPECT_THAT(notes_, Contains(HasSubstr("the reference leaves elements unwritten there")));
}

TEST_P(ReferenceTest, CountsMustMatchAndTheReasonSaysWhenItsOwnMove) {
  Begin(TaskOf("x: {type: 'f32[400000]', range: [-3, 3]}", "h = i32(x[:4096])", "outputs: [h]"), 1,
        R"(
KERNEL k(GLOBAL const float* x, GLOBAL int* h, int way) {
  for (int i = 0; i < 4096; ++i) h[i] = 0;
  for (int i = 0; i < 400000 - way; ++i) ++h[(int)((x[i] + 3) * 600)];
})");
  ASSERT_OK(Load(0));
  EXPECT_THAT(Fault(1), HasSubstr("some of the reference's own values move"));
}

TEST_P(ReferenceTest, ATanhThatStopsShortOfOneIsRightAgainstAGraphOrAReference) {
  Begin(TaskOf("x: 'f32[512]'", "y = gelu(x, approximate='tanh')"), 512, R"(
KERNEL k(GLOBAL const float* x, GLOBAL float* y, int way) {
  const float v = x[THREAD], inner = 0.7978845608f * (v + 0.044715f * v * v * v);
  const float least = way == 2 && v < -900 ? -0.9999f : -0.99999994f;
  y[THREAD] = way == 1 ? v / (1 + exp(-2 * inner)) : 0.5f * v * (1 + fmax(tanh(inner), least));
  if (way == 3 && v < -900) y[THREAD] = NAN;
})");
  for (const std::optional<int> reference : {std::optional<int>(), {0}, {1}}) {
    ASSERT_OK(Load(reference));
    EXPECT_EQ(Fault(0), "");
    EXPECT_EQ(Fault(1), "");
    EXPECT_THAT(Fault(2), HasSubstr("\"negative offset\""));
    EXPECT_THAT(Fault(3), HasSubstr("\"negative offset\""));
  }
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
