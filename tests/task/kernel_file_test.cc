#include "task/kernels/kernel_file.h"

#include <gmock/gmock.h>

#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <random>

#include "tests/fake_devices.h"
#include "tests/task/scratch_folder.h"
#include "tests/task/small_tasks.h"
#include "workers/device/device.h"
#include "workers/targets/targets.h"

namespace landrace {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::Not;
using ::testing::StartsWith;

constexpr const char* kKernelsTask = R"(
dims: {rows: 6, cols: 1000, T: 3, N: 5, half: 4, step: 2, huge: 1 << 33, unmentioned: 1}
inputs: {x: f32[rows, cols], eps: {type: f32, value: 1e-5}}
compute: y = x + eps
outputs: [y])";

constexpr const char* kRichKernel = R"(// Free text, with /* landrace in it.
/* landrace
format: 1
params:
  BLOCK: [256, 128, 2048]  # The first is the default.
  FAST: [0, 1]
require:
  - BLOCK <= cols
  - !FAST || BLOCK > 128 ? 1 : 0
scratch: {part: f32[cdiv(cols, BLOCK), rows]}
zero: [part]
launch:
  - {kernel: first<BLOCK, FAST>, grid: [cdiv(cols, BLOCK), rows], block: [BLOCK], cluster: [2],
     shared: BLOCK * 4, args: [x, part, i32(max(cols, 2)), f32(1 / rows), eps]}
  - kernel: second
    grid: 2 * SM_COUNT
    block: [32, 4]
    cooperative: true
    args: ["part", "y"]
*/
template <int BLOCK, bool FAST> __global__ void first() {}
extern "C" __global__ void __launch_bounds__(128) second() {}
)";

absl::StatusOr<proto::LaunchPlan> Resolve(const std::string& source,
                                          proto::Target target = proto::TARGET_CUDA,
                                          const DimOverrides& params = {}) {
  static const Task kTask = MustParse(kKernelsTask);
  proto::Device device;
  device.set_target(target);
  device.set_sm_count(132);
  device.set_max_threads_per_block(1024);
  device.set_max_shared_per_block(1 << 16);
  device.set_max_cluster_size(8);
  device.set_max_allocation_bytes(1 << 30);
  proto::Kernel kernel;
  kernel.set_target(target);
  kernel.set_source(source);
  kernel.set_file_name("my kernel");
  kernel.mutable_params()->insert(params.begin(), params.end());
  return ResolveKernel(kernel, kTask, device);
}

// The launch is on line 3, `more` follows it, and the code starts two lines after that.
std::string KernelText(const std::string& launch, const std::string& more = "",
                       const std::string& code = "__global__ void scale() {}") {
  return fmt::format("/* landrace\nlaunch:\n  - {{{}}}\n{}\n*/\n{}\n", launch, more, code);
}

constexpr const char* kPlainLaunch = "kernel: scale, grid: [1], block: [1], args: [y]";

TEST(KernelFile, ResolvesEveryKey) {
  const auto plan = Resolve(kRichKernel);
  ASSERT_EQ(plan.status(), absl::OkStatus());
  EXPECT_EQ(plan->params().at("BLOCK"), 256);
  EXPECT_EQ(plan->scratch(0).ShortDebugString(),
            "name: \"part\" type { dtype: DTYPE_F32 shape { size: 4 } shape { size: 6 } }");
  EXPECT_THAT(plan->zero(), ::testing::ElementsAre("part"));
  EXPECT_EQ(plan->launches(0).ShortDebugString(),
            "kernel: \"first<256, 0>\" grid { size: 4 } grid { size: 6 } grid { size: 1 } block: "
            "256 block: 1 block: 1 "
            "shared_bytes: 1024 cluster: 2 cluster: 1 cluster: 1 args { tensor: \"x\" } args { "
            "tensor: \"part\" } "
            "args { literal { dtype: DTYPE_I32 value { integer: 1000 } } } "
            "args { literal { dtype: DTYPE_F32 value { real: 0.16666666666666666 } } } "
            "args { scalar_input: \"eps\" } line: 13");
  EXPECT_EQ(plan->launches(1).grid(0).size(), 264);
  EXPECT_THAT(plan->launches(1).block(), ::testing::ElementsAre(32, 4, 1));
  EXPECT_TRUE(plan->launches(1).cooperative());
}

TEST(KernelFile, GivenParamsReplaceTheDefaults) {
  const auto with = [](const DimOverrides& params) {
    return Resolve(kRichKernel, proto::TARGET_CUDA, params);
  };
  EXPECT_EQ(with({{"BLOCK", 128}}).value().launches(0).grid(0).size(), 8);
  EXPECT_EQ(with({{"BLOCK", 2048}}).status(),
            absl::FailedPreconditionError("my kernel:8: the requirement 'BLOCK <= cols' does not "
                                          "hold with BLOCK = 2048, cols = 1000"));
  EXPECT_EQ(with({{"BLOCK", 128}, {"FAST", 1}}).status().code(),
            absl::StatusCode::kFailedPrecondition);
  EXPECT_THAT(with({{"BLOK", 128}}).status().ToString(), HasSubstr("did you mean 'BLOCK'?"));
  EXPECT_THAT(with({{"BLOCK", 7}}).status().ToString(), HasSubstr("7 is not one of the values"));
}

TEST(KernelFile, HeaderMayHaveStarsAndWindowsLineEnds) {
  const auto plan = Resolve(
      "\xef\xbb\xbf/* landrace made this */\r\n/**\r\n * landrace\r\n * launch:\r\n"
      " *   - {kernel: k, grid: [rows], block: [8], args: [y]}\r\n */\r\n");
  ASSERT_EQ(plan.status(), absl::OkStatus());
  EXPECT_EQ(plan->launches(0).line(), 5);
}

TEST(KernelFile, HeaderMayEndInARowOfStars) {
  EXPECT_EQ(Resolve(fmt::format("/**** landrace\nlaunch: {{{}}}\n*****/\n", kPlainLaunch)).status(),
            absl::OkStatus());
}

TEST(KernelFile, BlanksAfterABackslashChangeNothing) {
  const auto unit = [](const std::string& blanks) {
    const std::string code = "#define TWO \\" + blanks + "\n  2\n__global__ void scale() {}";
    return Resolve(KernelText(kPlainLaunch, "", code)).value().translation_unit();
  };
  EXPECT_EQ(unit(" \t\r"), unit(""));
}

TEST(KernelFile, NameInTheCodeMayHaveAnyLetters) {
  const std::string code =
      "constexpr int maßK = 3;\n__device__ int maß() { return maßK; }\nint main() { return 0; }\n"
      "__global__ void scale(float* y) { y[K] = maß(); }";
  EXPECT_THAT(Resolve(KernelText(kPlainLaunch, "params: {K: 1}", code)).value().translation_unit(),
              AllOf(HasSubstr("int maßK = 3;"), HasSubstr("int maß()"), Not(HasSubstr("main()"))));
}

TEST(KernelFile, HeaderMaySpellNamesAsTheTaskFileDoes) {
  const Task task =
      MustParse("dims: {größe: 6}\ninputs: {α: f32[größe]}\ncompute: β = -α\noutputs: β");
  const auto plan = [&](const char* dim, const char* input, const char* output) {
    proto::Kernel kernel;
    kernel.set_target(proto::TARGET_CUDA);
    kernel.set_source(KernelText(
        fmt::format("kernel: k<{0}>, grid: [{0} / B], block: [B], args: [{1}, {2}, {1}2, i32({0})]",
                    dim, input, output),
        fmt::format("params: {{B: [{0} / 2]}}\nscratch: {{{1}2: f32[{0}]}}\nzero: {2}", dim, input,
                    output),
        "template <int N> __global__ void k() {}"));
    proto::LaunchPlan resolved = ResolveKernel(kernel, task, FakeHopper()).value();
    resolved.clear_translation_unit();
    return resolved.DebugString();
  };
  EXPECT_EQ(plan("größe", "α", "β"), plan("gru00f6u00dfe", "u03b1", "u03b2"));
}

TEST(KernelFile, ExtensionMayBeInCapitals) {
  const ScratchFolder folder;
  folder.Write("größe 1/A.H", "\xef\xbb\xbf#define A 1\r\n");
  const proto::Kernel kernel = LoadKernel(folder.Write("größe 1/K.CL", "#include \"A.H\"")).value();
  EXPECT_EQ(kernel.target(), proto::TARGET_OPENCL);
  EXPECT_EQ(kernel.headers().at(0).text(), "#define A 1\n");
}

TEST(KernelFile, MistakeGivesItsLineAndCause) {
  const auto launch = [](const char* more) {
    return KernelText(std::string("kernel: scale, block: [1], ") + more);
  };
  const std::pair<std::string, const char*> cases[] = {
      {"__global__ void k() {}", "1: the file has no header"},
      {"/* landrace\nlaunch: []", "1: the header has no closing */"},
      {"/* landrace\nparams: {A: 1}\n*/", "1: the header needs the key 'launch'"},
      {KernelText(kPlainLaunch) + KernelText(kPlainLaunch), "7: a second header"},
      {KernelText(kPlainLaunch, "scrach: {}"), "4: unknown key 'scrach'; did you mean 'scratch'?"},
      {KernelText(kPlainLaunch, "tensor_maps: {}"),
       "4: this version does not support 'tensor_maps'"},
      {KernelText(kPlainLaunch, "params: {cols: [1]}"),
       "4: the param 'cols' has the name of one of"},
      {"/* landrace\n# see kernels/*/a.cl\nlaunch: []\n*/", "2: the */ in this remark ends"},
      {KernelText(kPlainLaunch, "params: {A: 16-256}"), "4: '16-256' would be -240"},
      {KernelText(kPlainLaunch, "params: {A: []}"), "4: the param 'A' needs at least one value"},
      {KernelText(kPlainLaunch, "params: {A: [1]}", "#define A(x) 2"),
       "4: the code has its own #define"},
      {KernelText(kPlainLaunch, "scratch: {x: f32[1]}"),
       "4: the scratch 'x' has the name of an input"},
      {KernelText(kPlainLaunch, "zero: [x]"), "4: 'x' is an input"},
      {launch("args: [y]"), "3: a launch needs the key 'grid'"},
      {launch("grid: [col], args: [y]"), "3: unknown name 'col'; did you mean 'cols'?"},
      {launch("grid: [1, 1, 1, 1], args: [y]"), "3: 'grid' takes one to three sizes"},
      {launch("grid: [cdiv(cols, 2], args: [y]"), "3: a '(' is never closed"},
      {launch("grid: [1], args: [x]"), "2: the output 'y' is not passed to any launch"},
      {launch("grid: [1], args: [yy]"), "3: unknown tensor 'yy'; did you mean 'y'?"},
      {launch("grid: [1], args: [y, cols]"),
       "3: the argument 'cols' needs a type: write 'i32(cols)'"},
      {launch("grid: [1], args: [y, i32(huge)]"), "3: 8589934592 does not fit i32"},
      {KernelText("kernel: scal, grid: [1], block: [1], args: [y]"),
       "3: unknown kernel 'scal'; did you mean 'scale'?"},
      {KernelText("kernel: 'scale<1>; x', grid: [1], block: [1], args: [y]"),
       "3: 'scale<1>; x' is not the name of a kernel"}};
  for (const auto& [source, message] : cases) {
    EXPECT_THAT(Resolve(source).status().ToString(),
                StartsWith(std::string("INVALID_ARGUMENT: my kernel:") + message));
  }
  for (const char* key : {"shared: 4", "cluster: [2]", "cooperative: true"}) {
    const std::string source = launch((std::string("grid: [2], args: [y], ") + key).c_str());
    EXPECT_THAT(Resolve(source, proto::TARGET_OPENCL).status().ToString(),
                HasSubstr("is for CUDA only"));
  }
}

TEST(KernelFile, ZeroedOutputNeedsNoLaunch) {
  EXPECT_EQ(
      Resolve(KernelText("kernel: scale, grid: 1, block: 1, args: [x]", "zero: [y]")).status(),
      absl::OkStatus());
}

TEST(KernelFile, LaunchBeyondTheDeviceIsRefused) {
  const std::pair<const char*, const char*> cases[] = {
      {"grid: [0], block: [1]", "grid.x is 0"},
      {"grid: [1, 65536], block: [1]", "grid.y is 65536"},
      {"grid: [1], block: [64, 32]", "the block has 2048 threads"},
      {"grid: [1], block: [1], shared: 65537", "65537 bytes of shared memory"},
      {"grid: [16], block: [1], cluster: [16]", "the cluster has 16 blocks"},
      {"grid: [6], block: [1], cluster: [4]", "not a multiple of cluster.x"}};
  for (const auto& [geometry, message] : cases) {
    EXPECT_THAT(Resolve(KernelText(std::string("kernel: scale, args: [y], ") + geometry))
                    .status()
                    .ToString(),
                AllOf(StartsWith("FAILED_PRECONDITION: my kernel:3: "), HasSubstr(message)));
  }
  EXPECT_EQ(Resolve(KernelText(kPlainLaunch, "scratch: {s: f32[huge]}")).status().code(),
            absl::StatusCode::kFailedPrecondition);
}

TEST(KernelFile, ExtensionGivesTheTarget) {
  const std::filesystem::path file =
      std::filesystem::path(::testing::TempDir()) / fmt::format("kernel {}.cl", getpid());
  std::ofstream(file) << kRichKernel;
  const auto kernel = LoadKernel(file);
  std::filesystem::remove(file);
  ASSERT_EQ(kernel.status(), absl::OkStatus());
  EXPECT_EQ(kernel->target(), proto::TARGET_OPENCL);
  EXPECT_EQ(kernel->source(), kRichKernel);
  proto::Device cuda;
  cuda.set_target(proto::TARGET_CUDA);
  EXPECT_THAT(ResolveKernel(*kernel, MustParse(kKernelsTask), cuda).status().ToString(),
              HasSubstr("an OpenCL kernel, but the device runs CUDA"));
  EXPECT_THAT(LoadKernel("CMakeLists.txt").status().ToString(), HasSubstr("must end in .cu"));
}

TEST(KernelFile, DamagedTextResolvesOrIsRefused) {
  const std::string_view marks = "[](){}<>,:'\"\n -?!&*#|09/\\";
  std::mt19937 random(1);
  int resolved = 0;
  for (int round = 0; round < 3000; ++round) {
    std::string text = kRichKernel;
    const size_t at = random() % text.size();
    const size_t length = random() % 3;
    text.replace(at, length, 1, marks[random() % marks.size()]);
    const absl::Status status = Resolve(text).status();
    resolved += status.ok() ? 1 : 0;
    ASSERT_THAT(
        status.ToString(),
        ::testing::ContainsRegex("^OK|^(INVALID_ARGUMENT|FAILED_PRECONDITION): my kernel:[0-9]+: "))
        << text;
  }
  EXPECT_GT(resolved, 50);
}

TEST(TranslationUnit, DeclaresOnlyTheDimsThatTheCodeUses) {
  const char* code = "__global__ void scale() { f(cols, SM_COUNT); }  // unmentioned";
  EXPECT_THAT(
      Resolve(KernelText(kPlainLaunch, "", code)).value().translation_unit(),
      AllOf(HasSubstr("cols = 1000"), Not(HasSubstr("unmentioned =")), Not(HasSubstr("rows ="))));
  EXPECT_THAT(
      Resolve(KernelText(kPlainLaunch, "constants: false", code)).value().translation_unit(),
      AllOf(Not(HasSubstr("cols = 1000")), HasSubstr("SM_COUNT = 132")));
}

// Each HOLDS is checked by the compiler.
constexpr const char* kUsesOfNames = R"(#define HOLDS(name, fact) typedef char name[(fact) ? 1 : -1]
#define GLUE_NOW(a, b) a##b
#define GLUE(a, b) GLUE_NOW(a, b)
#define TILE (BLOCK * 2)
#ifndef WIDTH
#define WIDTH 1
#endif
#if BLOCK < 100 /* A comment
  that goes on. */
#error the first branch
#elif TILE == 256 && \
    cols == 1000 && SM_COUNT == 132
HOLDS(dims, rows * T * N * half * step == 720 && sizeof(rows) == 4 && SM_COUNT == 132);
#else
#error the last branch
#endif
HOLDS(pasted, sizeof(GLUE(float, WIDTH)) == 16);
HOLDS(wide, sizeof(huge) == 8);
DEVICE int shadows(int cols, int BLOCK) { int rows = cols + half; return rows + BLOCK; }
HOLDS(numbered, __LINE__ == 26);
)";

void ExpectNamesCompile(proto::Target target, const std::string& first_line,
                        const std::string& kernel) {
  const auto compile = [&](const std::string& last_line) {
    const std::string code = first_line + "\n" + kUsesOfNames + kernel + "\n" + last_line;
    const auto plan =
        Resolve(KernelText(kPlainLaunch, "params: {BLOCK: 128, WIDTH: 4, _Tp: 2}", code), target);
    return plan.ok() ? Compile(*plan, 90).status() : plan.status();
  };
  const absl::Status status = compile("");
  if (absl::IsNotFound(status)) GTEST_SKIP() << status;
  EXPECT_EQ(status, absl::OkStatus());
  EXPECT_THAT(compile("HOLDS(wrong, cols == 1);").ToString(),
              ::testing::ContainsRegex("my kernel[:(][0-9]+"));
}

TEST(TranslationUnit, NamesWorkInOpenCl) {
  ExpectNamesCompile(proto::TARGET_OPENCL, "#define DEVICE",
                     "kernel void scale(global float* y) { y[0] = min(N, shadows(1, 2)) + huge; }");
}

TEST(TranslationUnit, NamesWorkInCudaBesideTheToolkitsHeaders) {
  ExpectNamesCompile(
      proto::TARGET_CUDA, "#define DEVICE __device__",
      "#include <cuda_fp16.h>\n#include <cuda/std/type_traits>\n"
      "extern \"C\" __global__ void scale(__half* y) { y[_Tp] = min(N, shadows(1, 2)); }");
}

TEST(TranslationUnit, NamesWorkUnderNvcc) {
  const std::string path = "PATH=\"$PATH:/usr/local/cuda/bin\" ";
  if (std::system((path + "nvcc --version >/dev/null 2>&1").c_str()) != 0)
    GTEST_SKIP() << "no nvcc";
  const std::string code = fmt::format(
      "#define DEVICE __device__\n{}#include <cuda_fp16.h>\n"
      "__global__ void scale(__half* y) {{ y[0] = shadows(1, 2); }}",
      kUsesOfNames);
  const std::string unit = Resolve(KernelText(kPlainLaunch, "params: {BLOCK: 128, WIDTH: 4}", code))
                               .value()
                               .translation_unit();
  FILE* nvcc = popen((path + "nvcc -x cu -ptx -o /dev/null -").c_str(), "w");
  ASSERT_NE(nvcc, nullptr);
  std::fputs(unit.c_str(), nvcc);
  EXPECT_EQ(pclose(nvcc), 0);
}

}  // namespace
}  // namespace landrace
