#include "task/kernels/kernel_params.h"

#include <gmock/gmock.h>

#include "task/kernels/kernel_file.h"
#include "tests/task/small_tasks.h"

namespace landrace {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

class KernelParamsTest : public ::testing::Test {
 protected:
  KernelParamsTest() {
    device_.set_target(proto::TARGET_CUDA);
    device_.set_sm_count(4);
    device_.set_max_threads_per_block(256);
    device_.set_max_shared_per_block(4096);
    device_.set_max_cluster_size(1);
  }

  static proto::Kernel With(const std::string& header, const DimOverrides& params = {}) {
    const bool has_launch = header.find("launch") != std::string::npos;
    proto::Kernel kernel;
    kernel.set_target(proto::TARGET_CUDA);
    kernel.set_source(
        fmt::format("// params: A: [7]\n/* landrace\n{}\n{}*/\n__global__ void k() {{}}\n", header,
                    has_launch ? "" : "launch: {kernel: k, grid: 1, block: 1, args: [y]}\n"));
    kernel.mutable_params()->insert(params.begin(), params.end());
    return kernel;
  }

  absl::StatusOr<KernelParams> Read(const std::string& header) const {
    return ReadKernelParams(With(header), task_, device_);
  }

  Task task_ = MustParse("{dims: {n: 96}, inputs: {x: f32[n]}, compute: y = -x, outputs: [y]}");
  proto::Device device_;
};

TEST_F(KernelParamsTest, ListsMayBeWrittenAsInPython) {
  const std::pair<const char*, std::vector<int64_t>> cases[] = {
      {"[64, 32, 64, n]", {64, 32, 96}},
      {"(1 + 2) * (3 + 4)", {21}},
      {"[True, False]", {1, 0}},
      {"range(32, 129, 32)", {32, 64, 96, 128}},
      {"list(range(3, 0, -1))", {3, 2, 1}},
      {"[2**i for i in range(4)]", {1, 2, 4, 8}},
      {"[i\tfor\ti in [4_096, 1e3]]", {4096, 1000}},
      {"[48, 16 * i for i in [1, 2, 3], min(n, 5)]", {48, 16, 32, 5}},
      {"[i for i in range(1, 13) if n % i == 0 and i > 4]", {6, 8, 12}}};
  for (const auto& [list, values] : cases) {
    const auto read = Read(fmt::format("params:\n  block_size_x: {}", list));
    ASSERT_EQ(read.status(), absl::OkStatus()) << list;
    EXPECT_EQ(read->params[0].values, values) << list;
  }
  EXPECT_THAT(Read("params: {A: range(1 << 40)}").status().ToString(), HasSubstr("at most 10000"));
  EXPECT_THAT(Read("params: {A: range(1, 5, 0)}").status().ToString(), HasSubstr("not 0"));
}

TEST_F(KernelParamsTest, SpaceBeyondALimitIsRefusedWithItsLine) {
  std::string params = "params:";
  std::string rules = "require:";
  for (int k = 0; k <= 256; ++k) params += fmt::format("\n  P{}: [1, 2]", k);
  for (int k = 0; k <= 1024; ++k) rules += "\n  - n > 0";
  const std::pair<std::string, const char*> cases[] = {
      {params, ":3: 'params' has 257 entries; the limit is 256"},
      {rules, ":3: 'require' has 1025 entries; the limit is 1024"},
      {"params:\n  A: range(99)\n  B: range(A * 1e4, A * 1e4 + 1e4)", ":5: 'B' has over 100000"},
      {fmt::format("params:\n  A: [(i{}) for i in range(1e4)]", std::string(2000, ' ')),
       ":4: the params' values take over 10 million steps"}};
  for (const auto& [header, cause] : cases) {
    EXPECT_THAT(Read(header).status().ToString(), HasSubstr(cause));
  }
}

TEST_F(KernelParamsTest, EffortGrowsOnlyWithAnswersThatAreWorkedOut) {
  const KernelParams space = Read("params: {A: range(9), B: range(9)}\nrequire: A == B").value();
  EXPECT_FALSE(space.allows({1, 2}));
  const int64_t effort = space.effort();
  EXPECT_FALSE(space.allows({1, 2}));
  EXPECT_EQ(space.effort(), effort);
  EXPECT_FALSE(space.allows({1, 3}));
  EXPECT_GT(space.effort(), effort);
}

TEST_F(KernelParamsTest, AllowsExactlyWhatResolves) {
  const std::string header = R"(
params: {X: [64, 0, 16, 128], Y: range(1, 6), TILE: [X, 2 * X], PAD: [0, 1]}
require: [n % Y == 0, PAD == 0 or n / X > 0]
scratch: {part: f32[TILE]}
launch: {kernel: k, grid: cdiv(n, X), block: [X, Y], shared: 16 * TILE * Y + PAD, args: [y]})";
  const KernelParams space = Read(header).value();
  EXPECT_THAT(space.params[2].values, ElementsAre(64, 128, 0, 16, 32, 256));
  int allowed = 0;
  for (size_t point = 0; point < 2 * 240; ++point) {
    std::vector<int64_t> values;
    DimOverrides named;
    size_t rest = point;
    for (const KernelParam& param : space.params) {
      values.push_back(named[param.name] = param.values[rest % param.values.size()]);
      rest /= param.values.size();
    }
    EXPECT_EQ(space.allows(values), ResolveKernel(With(header, named), task_, device_).ok())
        << ::testing::PrintToString(values);
    allowed += space.allows(values) ? 1 : 0;
  }
  EXPECT_GT(allowed, 20);
  EXPECT_FALSE(space.allows({63, 1, 64, 0}));
  EXPECT_FALSE(space.allows({64}));
}

TEST_F(KernelParamsTest, ListCannotUseALaterParamAtAnyPoint) {
  const KernelParams space = Read("params: {A: [0, 1], B: [1, C for i in range(A)], C: 1}").value();
  EXPECT_TRUE(space.allows({0, 1, 1}));
  EXPECT_FALSE(space.allows({1, 1, 1}));
}

TEST_F(KernelParamsTest, NewDefaultsAreRefusedIfAnAliasWouldCarryThemIntoALaunch) {
  const std::string header =
      "params: {A: &a [1, 4]}\nlaunch: {kernel: k, grid: *a, block: 1, args: y}";
  EXPECT_THAT(SourceWithDefaults(With(header, {{"A", 4}})).status().ToString(),
              HasSubstr("kernel.cu:4: cannot rewrite the defaults, as 'launch' would change"));
}

TEST_F(KernelParamsTest, MistakeIsGivenEvenBehindAnIllegalDefault) {
  EXPECT_EQ(Read("params: {A: [0, 1]}\nrequire: [A > 0, n / A > 0]").status(), absl::OkStatus());
  EXPECT_THAT(Read("params: {A: [0, 1]}\nrequire: [A > 0, AA < 9]").status().ToString(),
              HasSubstr("kernel.cu:4: unknown name 'AA'"));
  EXPECT_THAT(Read("params: {A: [512, 32]}\n"
                   "launch: {kernel: k, grid: 1, block: A, shared: m, args: [y]}")
                  .status()
                  .ToString(),
              HasSubstr("unknown name 'm'"));
}

TEST_F(KernelParamsTest, NewDefaultsChangeNothingElse) {
  const std::pair<const char*, const char*> cases[] = {
      {"params:\n  AA: [1, 4]\n  A: [1, 2,4, 8]  # A: [x]",
       "params:\n  AA: [1, 4]\n  A: [4, 1,2, 8]  # A: [x]"},
      {"params: {B: [1, 4], 'A': [min(1, 2), # small\n  1 << 2]}",
       "params: {B: [1, 4], 'A': [1 << 2, # small\n  min(1, 2)]}"},
      {"params:\n  A:\n    - 1  # slow\n    # more\n    - 4  # fast\n    - 8",
       "params:\n  A:\n    - 4  # fast\n    # more\n    - 1  # slow\n    - 8"},
      {"params:\n  A: [4, 1]", "params:\n  A: [4, 1]"},
      {"params:\n  A: [1, n / 24]", "params:\n  A: [4, 1, n / 24]"},
      {"params:\n  A: range(1, 9)  # any", "params:\n  A: [4, range(1, 9)]  # any"},
      {"params: {A: range(9)}", "params: {A: [4, range(9)]}"},
      {"params:\n  A:\n    - range(9)", "params:\n  A:\n    - [4, range(9)]"},
      {"params:\n  A: &a [1, 4]\n  B: *a", "params:\n  A: &a [4, 1]\n  B: [1, *a]"},
      {" * params:\n *   A: [1,\n *       4]\n * launch: {kernel: k, grid: 1, block: 1, args: y}",
       " * params:\n *   A: [4,\n *       1]\n * launch: {kernel: k, grid: 1, block: 1, args: y}"}};
  for (const auto& [before, after] : cases) {
    const auto source = SourceWithDefaults(With(before, {{"A", 4}}));
    ASSERT_EQ(source.status(), absl::OkStatus()) << before;
    EXPECT_EQ(*source, With(after).source());
    const auto plan = ResolveKernel(With(after), task_, device_);
    ASSERT_EQ(plan.status(), absl::OkStatus()) << after;
    EXPECT_EQ(plan->params().at("A"), 4);
  }
  EXPECT_THAT(SourceWithDefaults(With("params: {A: 1}", {{"B", 1}})).status().ToString(),
              HasSubstr("unknown param 'B'"));
}

}  // namespace
}  // namespace landrace
