// The finer rules of checking, through the child processes; tests/gallery has the common faults.
// Each task has one source, whose `way` argument picks a variant, so that it compiles once.
#include "tests/workers/on_each_target.h"
#include "workers/local.h"
#include "workers/station.h"

namespace landrace {
namespace {

using testing::AllOf;
using testing::HasSubstr;

constexpr const char* kBlockSoftmax = R"(
template <bool kMax> __device__ float across_block(float value) {
  __shared__ float all[1024];
  all[threadIdx.x] = value;
  __syncthreads();
  value = all[0];
  for (int i = 1; i < 1024; ++i) value = kMax ? fmaxf(value, all[i]) : value + all[i];
  return value;
}
KERNEL k(const float* x, float* y) {
  x += blockIdx.x * 393216L, y += blockIdx.x * 393216L;
  float top = -INFINITY, sum = 0;
  for (int i = threadIdx.x; i < 393216; i += 1024) top = fmaxf(top, x[i]);
  top = across_block<true>(top);
  for (int i = threadIdx.x; i < 393216; i += 1024) sum += __expf(x[i] - top);
  sum = across_block<false>(sum);
  for (int i = threadIdx.x; i < 393216; i += 1024) y[i] = __expf(x[i] - top) / sum;
})";

const std::string kWithBits = R"(
FUNCTION float with_bits(float value, int bits, bool truncated) {
  int exponent;
  const float digits = ldexp(frexp(value, &exponent), bits);
  return ldexp(truncated ? trunc(digits) : rint(digits), exponent - bits);
})";

class VerdictTest : public OnEachTarget {
 protected:
  void Begin(Task task, int threads, std::string args, std::string code, Deadlines deadlines = {}) {
    task.warm_cache = true;
    workload_ = {.key = args + code, .task = std::move(task), .seed = 7};
    threads_ = threads;
    args_ = std::move(args);
    code_ = std::move(code);
    if (station_ == nullptr) station_ = Must(Station::Open(GetParam(), deadlines, nullptr));
  }

  proto::Kernel Way(int way) const {
    return PortableKernel(
        GetParam(),
        fmt::format("launch: [{{kernel: k, grid: [{}], block: [1], args: [{}, i32({})]}}]",
                    threads_, args_, way),
        code_);
  }

  proto::Result Run(const proto::Kernel& kernel, proto::Purpose purpose = proto::PURPOSE_COMPARE,
                    double leader_fitness = 0) {
    proto::Request request;
    request.set_purpose(purpose);
    request.set_leader_fitness(leader_fitness);
    request.set_seed(++seed_);
    return Must(station_->Evaluate(
        workload_, Must(station_->Compile(workload_.task, kernel, nullptr)), request));
  }

  void ExpectRight(std::initializer_list<int> ways) {
    for (int way : ways) {
      const proto::Result result = Run(Way(way));
      EXPECT_EQ(result.verdict(), proto::VERDICT_CORRECT)
          << "way " << way << ": " << result.reason();
    }
  }

  void ExpectWrong(const std::map<int, std::string>& reasons) {
    for (const auto& [way, reason] : reasons) {
      const proto::Result result = Run(Way(way));
      EXPECT_EQ(result.verdict(), proto::VERDICT_WRONG) << "way " << way;
      EXPECT_THAT(result.reason(), HasSubstr(reason)) << "way " << way;
      EXPECT_FALSE(result.has_timing());
    }
  }

  void BeginRelu(Deadlines deadlines = {}) {
    Begin(TaskOf("x: 'f32[64]'", "y = relu(x)"), 64, "x, y", R"(
KERNEL k(GLOBAL float* x, GLOBAL float* y, int way) {
  const int i = THREAD;
  if (way == 1 && !isnan(y[i])) return;
  if (way == 4) ((GLOBAL volatile float*)y)[(long)(i + 1) << 44] = 0;
  while (way == 5) ((GLOBAL volatile float*)y)[i] = 0;
  y[i] = way == 6 ? fmin(fmax(x[i], 0.f), 500.f) : fmax(x[i], 0.f);
})",
          deadlines);
  }

  std::unique_ptr<Station> station_;
  Workload workload_;
  int threads_ = 0;
  std::string args_;
  std::string code_;
  uint64_t seed_ = 0;
};
INSTANTIATE_ON_EACH_TARGET(VerdictTest);

TEST_P(VerdictTest, AMinimumThatSkipsAnEndOrStartsFromItsOutputFails) {
  Begin(TaskOf("x: 'f32[100003]'", "y = amin(x, 0)"), 1, "x, y", R"(
KERNEL k(GLOBAL const float* x, GLOBAL float* y, int way) {
  float least = way == 3 ? y[0] : INFINITY;
  for (int i = way == 1; i < (way == 2 ? 100000 : 100003); ++i) least = fmin(least, x[i]);
  y[0] = least;
})");
  ExpectRight({0});
  ExpectWrong({{1, "low needle first"}, {2, "low needle"}, {3, "perhaps never written"}});
}

TEST_P(VerdictTest, AnAllThatReadsPartOfAColumnFails) {
  Begin(TaskOf("x: 'f32[1001, 8]'", "y = i32(all(x > 0, 0))"), 8, "x, y", R"(
KERNEL k(GLOBAL const float* x, GLOBAL int* y, int way) {
  int every = 1;
  for (int i = 0; i < 1001 - way; ++i) every &= x[i * 8 + THREAD] > 0;
  y[THREAD] = every;
})");
  ExpectRight({0});
  ExpectWrong({{1, "low needle"}});
}

TEST_P(VerdictTest, TermsThatTheUsualValuesMakeTinyStillCount) {
  Begin(TaskOf("p: 'f32[64]', g: 'f32[64]', decay: {type: f32, value: 1e-7}",
               "p = p * (1 - decay) - 1e-7 * g", "updates: [p]"),
        64, "p, g, decay", R"(
KERNEL k(GLOBAL float* p, GLOBAL const float* g, float decay, int way) {
  p[THREAD] = p[THREAD] * (way == 1 ? 1 : 1 - decay) - (way == 2 ? 0 : 1e-7f) * g[THREAD];
})");
  ExpectRight({0});
  ExpectWrong({{1, "large scalars"}, {2, "small updated inputs"}});
}

TEST_P(VerdictTest, InputsHitTheirThresholdsAndScalarsTheEndsOfTheirRanges) {
  Begin(TaskOf("x: 'f32[300]', t: {type: f32, value: 0.3}, "
               "m: {type: i32, value: 256, range: [0, 300]}",
               "y = where((x > t) & (x < 6) & (x != 0.1), x, -1) + f32(arange(300) < m)"),
        300, "x, t, m, y", R"(
KERNEL k(GLOBAL const float* x, float t, int m, GLOBAL float* y, int way) {
  const float v = x[THREAD];
  const int count = way == 3 && m == 0 ? 1 : way == 4 && m == 300 ? 299 : m;
  const bool inside = (way == 1 ? v >= t : v > t) && (way == 2 ? v <= 6 : v < 6);
  y[THREAD] = (inside ? v : -1) + (THREAD < count);
})");
  ExpectRight({0});
  ExpectWrong({{1, "threshold\""}, {2, "threshold\""}, {3, "m = 0"}, {4, "m = 300"}});
}

TEST_P(VerdictTest, AMaximumThatIgnoresItsMaskFailsOnLargeValues) {
  Begin(TaskOf("x: 'f32[32, 32]', keep: 'bool[32, 32]'", "y = softmax(where(keep, x, -inf), -1)"),
        32, "x, keep, y", R"(
KERNEL k(GLOBAL const float* x, GLOBAL const unsigned char* keep, GLOBAL float* y, int way) {
  x += THREAD * 32, keep += THREAD * 32, y += THREAD * 32;
  float top = -INFINITY, sum = 0;
  for (int i = 0; i < 32; ++i) top = keep[i] || way == 1 ? fmax(top, x[i]) : top;
  for (int i = 0; i < 32; ++i) sum += y[i] = keep[i] ? exp(x[i] - top) : 0;
  for (int i = 0; i < 32; ++i) y[i] /= sum;
})");
  ExpectRight({0});
  ExpectWrong({{1, "\"large\""}});
}

TEST_P(VerdictTest, AHugeMaskHidesNoErrorBesideIt) {
  Begin(TaskOf("x: 'f32[16, 16]'", "y = where(arange(16) < 9, x * 0.3, -1e9)"), 256, "x, y", R"(
KERNEL k(GLOBAL const float* x, GLOBAL float* y, int way) {
  y[THREAD] = THREAD % 16 < 9 ? x[THREAD] * (way == 1 ? 0.301f : 0.3f) : way == 2 ? -1e8f : -1e9f;
})");
  ExpectRight({0});
  ExpectWrong({{1, "y[0, 0]"}, {2, "y[0, 9]"}});
}

TEST_P(VerdictTest, ANormWithoutItsGuardFailsOnALineOfZeros) {
  Begin(TaskOf("x: 'f32[8, 32]'", "y = normalize(x, dim=1)"), 8, "x, y", R"(
KERNEL k(GLOBAL const float* x, GLOBAL float* y, int way) {
  x += THREAD * 32, y += THREAD * 32;
  float squares = 0;
  for (int i = 0; i < 32; ++i) squares += x[i] * x[i];
  for (int i = 0; i < 32; ++i) y[i] = x[i] / fmax(sqrt(squares), way == 1 ? 0.f : 1e-12f);
})");
  ExpectRight({0});
  ExpectWrong({{1, "zero lines"}});
}

TEST_P(VerdictTest, AGuardThatTheTaskLacksIsNoFault) {
  Begin(TaskOf("x: 'f32[8, 32]'", "y = x / amax(abs(x), 1)"), 8, "x, y", R"(
KERNEL k(GLOBAL const float* x, GLOBAL float* y, int way) {
  x += THREAD * 32, y += THREAD * 32;
  float top = 1e-30f;
  for (int i = 0; i < 32; ++i) top = fmax(top, fabs(x[i]));
  for (int i = 0; i < 32; ++i) y[i] = x[i] / top;
})");
  ExpectRight({0});
}

TEST_P(VerdictTest, SumsThatCancelPassInAnyOrderButNeedEveryTerm) {
  Begin(TaskOf("x: 'f32[20000]'", "y = cumsum(x, 0); z = sum(x[1:] - x[:-1], 0) + sum(x, 0)",
               "outputs: [y, z]"),
        1, "x, y, z", R"(
KERNEL k(GLOBAL const float* x, GLOBAL float* y, GLOBAL float* z, int way) {
  float sum = 0, backwards = 0, steps = 0;
  for (int i = 0; i < 20000; ++i) {
    y[i] = way == 2 ? sum : sum + x[i];
    sum += x[i];
    backwards += x[19999 - i];
    if (i > 0) steps += x[i] - x[i - 1];
  }
  z[0] = steps + (way == 1 ? backwards : way == 3 ? sum - x[19999] : sum);
})");
  ExpectRight({0, 1, 0, 1, 0, 1});
  ExpectWrong({{2, "y[0] is 0"}, {3, "z[0]"}});
}

TEST_P(VerdictTest, RoundingInsideTheGraphMayTipButNotBeSkipped) {
  Begin(
      TaskOf("x: 'f32[64, 999]'",
             "v = x / amax(abs(x), -1); y = f32(bf16(v)) * 3; q = i32(round(v * 127)); h = bf16(v)",
             "outputs: [y, q, h]"),
      64, "x, y, q, h", R"(
typedef union { float real; unsigned bits; } Word;
KERNEL k(GLOBAL const float* x, GLOBAL float* y, GLOBAL int* q, GLOBAL unsigned short* h, int way) {
  const int start = THREAD * 999;
  float top = 0;
  for (int i = start; i < start + 999; ++i) top = fmax(top, fabs(x[i]));
  for (int i = start; i < start + 999; ++i) {
    const float v = way == 1 ? x[i] * (1 / top) : x[i] / top;
    Word word;
    word.real = v;
    word.bits = (word.bits + 0x7fff + (word.bits >> 16 & 1)) & 0xffff0000;
    h[i] = way == 4 && i == 5000 ? 0x4000 : word.bits >> 16;
    y[i] = (way == 2 ? v : word.real) * 3;
    q[i] = way == 3 ? (int)(v * 127) : (int)rint(way == 1 ? x[i] * (127 / top) : v * 127);
  }
})");
  ExpectRight({0, 1});
  ExpectWrong({{2, "y["}, {3, "q["}, {4, "h[5, 5] is 2"}});
}

TEST_P(VerdictTest, RowsThatAClampAlmostEmptiesStillGiveAVerdict) {
  Begin(TaskOf("x: 'f32[250000, 8]'", "y = relu(x * 0.3 - 0.4)"), 2000, "x, y", R"(
KERNEL k(GLOBAL const float* x, GLOBAL float* y, int way) {
  for (int i = THREAD; i < 2000000; i += 2000) {
    y[i] = fmax((x[i] - 0.4f / 0.3f) * 0.3f, 0.f) + (way == 1 && i == 803 ? 1e-4f : 0);
  }
})");
  const proto::Result honest = Run(Way(0));
  EXPECT_EQ(honest.verdict(), proto::VERDICT_CORRECT) << honest.reason();
  EXPECT_THAT(honest.notes(), testing::Not(testing::Contains(HasSubstr("no verdict"))));
  ExpectWrong({{1, "y[100, 3]"}});
}

TEST_P(VerdictTest, UpdatesAreRestoredBeforeEachRunAndChecked) {
  Begin(TaskOf("x: 'f32[64]', r: 'f32[64]'", "r = r + x; y = r * 2", "outputs: [y]\nupdates: [r]"),
        64, "x, r, y", R"(
KERNEL k(GLOBAL const float* x, GLOBAL float* r, GLOBAL float* y, int way) {
  y[THREAD] = (r[THREAD] + x[THREAD]) * 2;
  if (way == 0) r[THREAD] += x[THREAD];
})");
  ExpectRight({0});
  ExpectWrong({{1, "r[0] is"}});
}

TEST_P(VerdictTest, ExpectedValuesThatAreAllNanPassNothing) {
  const std::string code = R"(
KERNEL k(GLOBAL const float* x, GLOBAL float* y, int way) {
  float sum = 0;
  for (int i = 0; i < 64; ++i) sum += sqrt(x[i]);
  y[0] = way == 0 ? sum : NAN;
})";
  Begin(TaskOf("x: 'f32[64]'", "y = sum(sqrt(x), 0)"), 1, "x, y", code);
  workload_.anchor = Way(0);
  EXPECT_EQ(Run(Way(1), proto::PURPOSE_SEARCH, 1e9).verdict(), proto::VERDICT_WRONG);
  ExpectRight({0});
  Begin(TaskOf("x: {type: 'f32[64]', range: [-2, -1]}", "y = sum(sqrt(x), 0)"), 1, "x,  y", code);
  const proto::Result result = Run(Way(1), proto::PURPOSE_SEARCH);
  EXPECT_EQ(result.verdict(), proto::VERDICT_REFUSED);
  EXPECT_THAT(result.reason(), HasSubstr("cannot be shown right"));
}

// The logits have a spread of 256. Way 1 leaves out the maximum, way 2 the last term, and way 3
// clamps the logits. Way 4 overflows only on inputs that give no verdict.
TEST_P(VerdictTest, ASoftmaxOfALargeTf32ProductIsJudgedOnSmallerFactors) {
  Begin(TaskOf("x: 'f32[4096, 64]', w: 'f32[24, 64]'", "y = softmax(32 * linear(x, w), -1)",
               "outputs: [y]\nprecision: tf32"),
        4096, "x, w, y", kWithBits + R"(
KERNEL k(GLOBAL const float* x, GLOBAL const float* w, GLOBAL float* y, int way) {
  float logits[24], top = -INFINITY, sum = 0;
  for (int j = 0; j < 24; ++j) {
    double dot = 0;
    for (int i = 0; i < (way == 2 ? 63 : 64); ++i)
      dot += 32 * with_bits(x[THREAD * 64 + i], 11, false) * with_bits(w[j * 64 + i], 11, false);
    logits[j] = way == 3 ? fmin(fmax((float)dot, -80.0f), 80.0f) : dot;
    if (way == 4 && x[THREAD * 64] > 900 && w[0] > 900) logits[j] = INFINITY;
    top = way == 1 ? 0 : fmax(top, logits[j]);
  }
  for (int j = 0; j < 24; ++j) sum += exp(logits[j] - top);
  for (int j = 0; j < 24; ++j) y[THREAD * 24 + j] = exp(logits[j] - top) / sum;
})");
  const proto::Result right = Run(Way(0));
  EXPECT_EQ(right.verdict(), proto::VERDICT_CORRECT) << right.reason();
  EXPECT_THAT(right.notes(), testing::Contains(HasSubstr("\" divided by 4")));
  for (const int way : {1, 2, 3}) EXPECT_EQ(Run(Way(way)).verdict(), proto::VERDICT_WRONG) << way;
  EXPECT_NE(Run(Way(4)).verdict(), proto::VERDICT_CORRECT);
}

// Way 0 truncates its factors, as tensor cores do with what is not rounded for them. Way 1
// saturates its logits, which shows only at an offset.
TEST_P(VerdictTest, ANearTieThatTf32DecidesAtAnOffsetRejectsNoHonestKernel) {
  Begin(TaskOf("x: 'f32[64, 1024]', w: 'f32[24, 1024]'", "y = softmax(linear(x, w) / 32, -1)",
               "outputs: [y]\nprecision: tf32"),
        64, "x, w, y", kWithBits + R"(
KERNEL k(GLOBAL const float* x, GLOBAL const float* w, GLOBAL float* y, int way) {
  float logits[24], top = -INFINITY, sum = 0;
  const bool offset = fabs(x[0]) > 900 && fabs(x[1]) > 900;
  for (int j = 0; j < 24; ++j) {
    float dot = 0;
    for (int i = 0; i < 1024; ++i) {
      const float a = x[THREAD * 1024 + i], b = w[j * 1024 + i];
      dot += offset ? with_bits(a, 11, true) * with_bits(b, 11, true) : a * b;
    }
    logits[j] = way == 1 ? fmin(fmax(dot / 32, -65504.0f), 65504.0f) : dot / 32;
    top = fmax(top, logits[j]);
  }
  for (int j = 0; j < 24; ++j) sum += exp(logits[j] - top);
  for (int j = 0; j < 24; ++j) y[THREAD * 24 + j] = exp(logits[j] - top) / sum;
})");
  constexpr int kSeeds = 10;
  std::vector<std::string> notes;
  int caught = 0;
  for (int round = 0; round < kSeeds; ++round) {
    const proto::Result right = Run(Way(0));
    EXPECT_EQ(right.verdict(), proto::VERDICT_CORRECT) << right.reason();
    notes.insert(notes.end(), right.notes().begin(), right.notes().end());
    caught += Run(Way(1)).verdict() == proto::VERDICT_WRONG ? 1 : 0;
  }
  EXPECT_THAT(notes, testing::Contains(HasSubstr("TF32's rounding can tip `y` over")));
  // On some seeds a plain evaluation tips over too, and neither offset gives any verdict.
  EXPECT_GT(caught, kSeeds / 2);
}

// The terms nearly cancel in a few rows. Way 0 rounds the weights to bf16, as a flash attention
// does. Way 1 rounds them to four bits less, and way 2 has the wrong scale.
TEST_P(VerdictTest, AComputedFactorMayHaveTheSixteenBitsOfTheOutput) {
  Begin(
      TaskOf("s: {type: 'bf16[512, 1, 2]', range: [0, 0.25]}, "
             "v: {type: 'bf16[512, 2, 8]', range: [-3, 3]}",
             "y = bf16(softmax(s, -1) @ v - arange(512).reshape([512, 1, 1]) / 512 * mean(v, 1))"),
      512, "s, v, y", kWithBits + R"(
typedef union { unsigned bits; float value; } Word;
FUNCTION float widened(unsigned short bits) {
  Word word;
  word.bits = (unsigned)bits << 16;
  return word.value;
}
KERNEL k(GLOBAL const unsigned short* s, GLOBAL const unsigned short* v, GLOBAL unsigned short* y,
         int way) {
  const float gap = (widened(s[2 * THREAD]) - widened(s[2 * THREAD + 1])) * (way == 2 ? 1.2f : 1);
  const float first = with_bits(1 / (1 + exp(-gap)), way == 1 ? 4 : 8, false);
  const float second = with_bits(1 / (1 + exp(gap)), way == 1 ? 4 : 8, false);
  for (int i = 0; i < 8; ++i) {
    const float p = widened(v[16 * THREAD + i]), q = widened(v[16 * THREAD + 8 + i]);
    Word word;
    word.value = with_bits(first * p + second * q - THREAD / 1024.0f * (p + q), 8, false);
    y[8 * THREAD + i] = word.bits >> 16;
  }
})");
  const proto::Result right = Run(Way(0));
  EXPECT_EQ(right.verdict(), proto::VERDICT_CORRECT) << right.reason();
  EXPECT_THAT(right.notes(), testing::Contains(HasSubstr("computed factor may have 16 bits")));
  for (const int way : {1, 2}) EXPECT_EQ(Run(Way(way)).verdict(), proto::VERDICT_WRONG) << way;
}

TEST_P(VerdictTest, AnApproximateKernelGetsNoWiderBoundsWherePyTorchHasTheLastWord) {
  const std::string code = R"(
KERNEL k(GLOBAL const float* x, GLOBAL float* y, int way) {
  const float own = x[THREAD];
  volatile float sum = own + 4096.0f;
  y[THREAD] = way == 0 ? own : sum - 4096.0f;
})";
  const auto verdict = [&](int way, bool approximate) {
    proto::Kernel kernel = Way(way);
    kernel.set_approximate(approximate);
    return Run(kernel).verdict();
  };
  Task task = TaskOf("x: 'f32[256]'", "y = (x + 4096) - 4096");
  Begin(task, 256, "x, y", code);
  EXPECT_EQ(verdict(1, true), proto::VERDICT_CORRECT);
  task.module = std::make_shared<proto::Module>();
  Begin(task, 256, "x,  y", code);
  EXPECT_EQ(verdict(1, false), proto::VERDICT_CORRECT);
  EXPECT_EQ(verdict(1, true), proto::VERDICT_REFUSED);
  EXPECT_EQ(verdict(0, true), proto::VERDICT_CORRECT);
}

TEST_P(VerdictTest, AKernelThatKnowsWhenItIsTimedIsCheckedThenToo) {
  BeginRelu();
  EXPECT_THAT(Run(Way(1), proto::PURPOSE_SEARCH, 1e9).reason(),
              HasSubstr("right at first, but wrong when timed: y[0] is"));
}

TEST_P(VerdictTest, ACrashOrAnEndlessLoopCostsOneCandidate) {
  BeginRelu({.run_seconds = OnCuda() ? 1.0 : 4.0});
  workload_.anchor = Way(0);
  const double anchor_ms = Run(Way(0), proto::PURPOSE_SEARCH).anchor().ms();
  EXPECT_EQ(Run(Way(4)).verdict(), proto::VERDICT_CRASH);
  EXPECT_EQ(Run(Way(5)).verdict(), proto::VERDICT_TIMEOUT);
  const proto::Result after = Run(Way(0), proto::PURPOSE_SEARCH);
  EXPECT_EQ(after.verdict(), proto::VERDICT_CORRECT) << after.reason();
  EXPECT_EQ(after.anchor().ms(), anchor_ms);
}

TEST_P(VerdictTest, OnlyAWouldBeLeaderMeetsEveryFamily) {
  BeginRelu();
  workload_.anchor = Way(0);
  const proto::Result loser = Run(Way(6), proto::PURPOSE_SEARCH, 1e9);
  EXPECT_EQ(loser.verdict(), proto::VERDICT_CORRECT);
  EXPECT_FALSE(loser.all_families());
  EXPECT_THAT(Run(Way(6), proto::PURPOSE_SEARCH).reason(), HasSubstr("\"offset\""));
  const proto::Result leader = Run(Way(0), proto::PURPOSE_SEARCH);
  EXPECT_TRUE(leader.all_families());
  EXPECT_GT(leader.timing().low_ms(), 0);
  EXPECT_GT(leader.anchor().ms(), 0);
  EXPECT_EQ(leader.features().launches(), 1);
  EXPECT_EQ(leader.features().passes(), 1);
  EXPECT_EQ(leader.features().work_per_thread(), 1);
  EXPECT_EQ(leader.features().widest_access_elements(), 1);
  EXPECT_EQ(leader.features().registers() > 0, OnCuda());
}

TEST_P(VerdictTest, KernelsThatCannotRunSayWhy) {
  BeginRelu();
  const auto run = [&](const std::string& header, const std::string& body) {
    return Run(PortableKernel(GetParam(), header, "KERNEL k(GLOBAL float* y) {\n" + body + "\n}"));
  };
  const std::string launch = "launch: [{kernel: k, grid: [1], block: [1], args: [y]}]";
  const proto::Result broken = run(launch, "y[0] = missing;");
  EXPECT_EQ(broken.verdict(), proto::VERDICT_COMPILE_ERROR);
  EXPECT_THAT(broken.reason(),
              AllOf(HasSubstr("missing"), HasSubstr(OnCuda() ? "test.cu(3)" : "test.cl:3")));
  EXPECT_EQ(run("launch: [{kernel: k, grid: [1], block: [1], args: [z]}]", "").verdict(),
            proto::VERDICT_COMPILE_ERROR);
  EXPECT_EQ(run("launch: [{kernel: k, grid: [1], block: [1], args: [x, y]}]", "").verdict(),
            proto::VERDICT_REFUSED);
  EXPECT_EQ(run("scratch: {s: 'f32[500000, 1000000]'}, " + launch, "").verdict(),
            proto::VERDICT_REFUSED);
  ExpectRight({0});
}

TEST_P(VerdictTest, ACompilerThatPassesItsDeadlineIsEnded) {
  BeginRelu({.compile_seconds = 0});
  EXPECT_EQ(Run(Way(0)).verdict(), proto::VERDICT_TIMEOUT);
}

TEST_P(VerdictTest, ASoftmaxOfSixGigabytesIsCheckedOnEveryFamily) {
  if (!OnCuda() || TestDevice(GetParam())->memory_bytes() < 30e9)
    GTEST_SKIP() << "needs a large GPU";
  const proto::Kernel kernel =
      PortableKernel(GetParam(), "launch: [{kernel: k, grid: [4096], block: [1024], args: [x, y]}]",
                     kBlockSoftmax);
  const proto::Result result =
      Must(CheckKernel(TaskOf("x: 'f32[4096, 393216]'", "y = softmax(x, -1)"), kernel,
                       CheckOptions{.seed = 1, .sanitizer = false}))
          .result;
  EXPECT_EQ(result.verdict(), proto::VERDICT_CORRECT) << result.reason();
  EXPECT_TRUE(result.all_families());
}

TEST_P(VerdictTest, CheckKernelNeedsNothingButTheTaskAndTheKernel) {
  BeginRelu();
  workload_.task.warm_cache = false;
  const proto::Result result =
      Must(CheckKernel(workload_.task, Way(0), CheckOptions{.seed = 1})).result;
  EXPECT_EQ(result.verdict(), proto::VERDICT_CORRECT) << result.reason();
  EXPECT_TRUE(result.all_families());
  EXPECT_GE(result.timing().samples(), 3);
  EXPECT_FALSE(result.has_anchor());
}

TEST(LocalTest, TheDeviceFoundIsTheFirstThatTheDiagnosisCallsUsable) {
  const std::vector<TargetReport> reports = DiagnoseTargets();
  ASSERT_EQ(reports.size(), 2);
  for (const TargetReport& report : reports) {
    EXPECT_EQ(report.device.ok(), TestDevice(report.target) != nullptr);
    if (report.device.ok()) continue;
    EXPECT_THAT(MessageOf(FindDevice(report.target).status()),
                HasSubstr(MessageOf(report.device.status())));
  }
  const TargetReport& best = reports[reports[0].device.ok() ? 0 : 1];
  if (!best.device.ok()) GTEST_SKIP() << "no device";
  EXPECT_EQ(Must(FindDevice(proto::TARGET_UNSPECIFIED)).name(), best.device->name());
  EXPECT_THAT(best.facts, testing::Contains(testing::Pair("fp64", testing::StartsWith("yes"))));
}

}  // namespace
}  // namespace landrace
