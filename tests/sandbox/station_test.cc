#include "workers/station.h"

#include <unistd.h>

#include "task/kernels/kernel_file.h"
#include "tests/sandbox/sandbox_testing.h"
#include "tests/workers/on_each_target.h"
#include "workers/sandbox/caps.h"
#include "workers/sandbox/channel.h"
#include "workers/sandbox/pocl_cache.h"

namespace landrace {
namespace {

using testing::HasSubstr;

std::string OpenGuards() {
  RunnerProcess probe;
  probe.Call({}, 60, nullptr).IgnoreError();
  return SandboxWarning(probe.guards());
}

class StationFixture : public testing::Test {
 protected:
  // False where there is no such device.
  bool Open(proto::Target target, Deadlines deadlines = {}) {
    auto station = Station::Open(target, deadlines, nullptr);
    if (absl::IsNotFound(station.status())) {
      EXPECT_THAT(MessageOf(station.status()), testing::Not(HasSubstr("sandbox")));
      return false;
    }
    station_ = Must(std::move(station));
    return true;
  }

  proto::Result Evaluate(const Compiled& compiled, proto::Purpose purpose = proto::PURPOSE_SEARCH) {
    request_.set_purpose(purpose);
    return Must(station_->Evaluate(workload_, compiled, request_));
  }

  Workload workload_{.task = TaskOf("x: 'f32[64]'", "y = relu(x)")};
  proto::Request request_;
  std::unique_ptr<Station> station_;
};

// Stand-ins for kernels that have taken over their process, as a stray write lets one on a CPU.
// They use assembly, which the compiler refuses, so their binaries are made here.
class NativeKernelTest : public StationFixture {
 protected:
  void SetUp() override {
#ifndef __x86_64__
    GTEST_SKIP() << "the kernels are written for x86-64";
#endif
    if (!Open(proto::TARGET_OPENCL, {.run_seconds = 4}) || !station_->device().is_cpu()) {
      GTEST_SKIP() << "the OpenCL device is not a CPU";
    }
  }

  // It runs `act` once in each launch, with `bytes` at hand, and then computes the right result.
  Compiled Native(const std::string& act, const std::string& bytes) const {
    std::string numbers;
    for (const char byte : bytes) numbers += fmt::format("{}, ", static_cast<int>(byte));
    const proto::Kernel header =
        PortableKernel(proto::TARGET_OPENCL,
                       "launch: [{kernel: k, grid: [1], block: [1], args: [x, y]}]", "KERNEL k();");
    Compiled compiled;
    *compiled.executable.mutable_plan() =
        Must(ResolveKernel(header, workload_.task, station_->device()));
    proto::Binary& binary = *compiled.executable.mutable_binary();
    for (int k = 0; k < 2; ++k) (*binary.mutable_entries())["k"].add_parameters()->set_bytes(8);
    binary.set_code(fmt::format(R"(// -w
enum {{ WRITE = 1, CLOSE = 3, ACCESS = 21, PAUSE = 34, SETITIMER = 38, MKDIR = 83, CREAT = 85 }};
static long call(long number, long a, long b, long c) {{
  __asm__ volatile("syscall" : "+a"(number) : "D"(a), "S"(b), "d"(c) : "rcx", "r11", "memory");
  return number;
}}
kernel void k(global const float* x, global float* y) {{
  char text[] = {{{}0}};
  const long bytes = (long)text;
  {}
  for (int i = 0; i < 64; ++i) y[i] = fmax(x[i], 0.0f);
}})",
                                numbers, act));
    return compiled;
  }
  Compiled Creating(const std::string& file) const {
    return Native("call(CLOSE, call(CREAT, bytes, 0600, 0), 0, 0);", file);
  }
};

TEST_F(NativeKernelTest, WritesAFileOfTheUsersOnlyWithTheSandboxOff) {
  const TestFolder folder;
  const std::filesystem::path file = folder.path() / "made";
  if (const std::string open = OpenGuards(); !open.empty()) GTEST_SKIP() << open;
  EXPECT_EQ(Evaluate(Creating(file)).verdict(), proto::VERDICT_CORRECT);
  EXPECT_FALSE(std::filesystem::exists(file));
  const ScopedVariable off("LANDRACE_SANDBOX", "off");
  EXPECT_EQ(Evaluate(Creating(file), proto::PURPOSE_CONFIRM).verdict(), proto::VERDICT_CORRECT);
  EXPECT_TRUE(std::filesystem::exists(file));
}

TEST_F(NativeKernelTest, CannotForgeItsVerdict) {
  proto::RunnerReply forged;
  forged.mutable_result()->set_verdict(proto::VERDICT_CORRECT);
  std::array<Descriptor, 2> ends = MakeSocketPair();
  SendMessage(ends[0].get(), forged);
  std::string frame(64, '\0');
  frame.resize(read(ends[1].get(), frame.data(), frame.size()));
  const proto::Result result = Evaluate(
      Native(fmt::format("call(WRITE, {}, bytes, {});", kRunnerSocket, frame.size()), frame));
  EXPECT_EQ(result.verdict(), proto::VERDICT_CRASH);
  EXPECT_THAT(result.reason(), HasSubstr("in the runner's place"));
}

TEST_F(NativeKernelTest, CannotDisarmItsDeadline) {
  const proto::Result result = Evaluate(Native(
      "if (call(SETITIMER, 0, bytes, 0) == 0) call(PAUSE, 0, 0, 0);", std::string(32, '\0')));
  EXPECT_EQ(result.verdict(), proto::VERDICT_TIMEOUT) << result.reason();
}

TEST_F(NativeKernelTest, CannotAddToTheCodeThatOtherRunnersLoad) {
  const std::string name = fmt::format("planted-{}.so", getpid());
  const std::filesystem::path planted = PoclStore() / "ZZ" / name;
  const std::string path = "pocl/ZZ" + std::string(1, '\0') + name;
  const Compiled kernel = Native(
      "call(MKDIR, bytes, 0700, 0); text[7] = '/';"
      "call(CLOSE, call(CREAT, bytes, 0600, 0), 0, 0);",
      path);
  {
    const ScopedVariable guarded("LANDRACE_SANDBOX", "on");
    EXPECT_EQ(Evaluate(kernel, proto::PURPOSE_CONFIRM).verdict(), proto::VERDICT_CORRECT);
    EXPECT_FALSE(std::filesystem::exists(planted));
  }
  const ScopedVariable trusting("LANDRACE_SANDBOX", "trust-cache");
  EXPECT_EQ(Evaluate(kernel).verdict(), proto::VERDICT_CORRECT);
  EXPECT_TRUE(std::filesystem::remove(planted));
}

// The kernel is right only in a process where another has left a mark.
TEST_F(NativeKernelTest, AConfirmationSeesNothingThatOtherCandidatesLeft) {
  const Compiled dependent = Native("if (call(ACCESS, bytes, 0, 0) != 0) return;", "mark");
  EXPECT_EQ(Evaluate(Creating("mark")).verdict(), proto::VERDICT_CORRECT);
  const proto::Result compared = Evaluate(dependent, proto::PURPOSE_COMPARE);
  EXPECT_EQ(compared.verdict(), proto::VERDICT_CORRECT);
  EXPECT_FALSE(compared.confirmed());
  const proto::Result confirmed = Evaluate(dependent, proto::PURPOSE_CONFIRM);
  EXPECT_EQ(confirmed.verdict(), proto::VERDICT_WRONG);
  EXPECT_TRUE(confirmed.confirmed());
  const proto::Result profiled = Evaluate(dependent, proto::PURPOSE_PROFILE);
  EXPECT_FALSE(profiled.profile().has_counters());
  EXPECT_THAT(profiled.notes(), testing::ElementsAre(HasSubstr("CUDA only")));
}

using StationTest = StationFixture;

TEST_F(StationTest, ACompilerThatEatsMemoryCostsOneCandidateAndLeavesNoProcess) {
  if (!Open(proto::TARGET_UNSPECIFIED, {.compile_bytes = 300 << 20})) GTEST_SKIP() << "no device";
  const auto compile = [&](const std::string& code) {
    const proto::Kernel kernel =
        PortableKernel(station_->device().target(),
                       "launch: [{kernel: k, grid: [1], block: [1], args: [y]}]", code);
    return Must(station_->Compile(workload_.task, kernel, nullptr));
  };
  // A thousand million terms, of which the compiler keeps each.
  const Compiled greedy = compile(R"(
#define TEN(a) a a a a a a a a a a
KERNEL k(GLOBAL float* y) { y[0] = TEN(TEN(TEN(TEN(TEN(TEN(TEN(TEN(TEN(y[1] +))))))))) 1; })");
  ASSERT_TRUE(greedy.failure);
  EXPECT_THAT(greedy.failure->reason(), HasSubstr("used more than 300 MiB of memory"));
  EXPECT_FALSE(compile("KERNEL k(GLOBAL float* y) { y[0] = 1; }").failure);
  station_.reset();
  EXPECT_THAT(ChildrenOf(getpid()), testing::IsEmpty());
}

TEST_F(StationTest, ATaskWhoseReferenceIsMissingOrDoesNotCompileIsTheWorkloadsError) {
  if (!Open(proto::TARGET_OPENCL)) GTEST_SKIP() << "no device";
  proto::SourceFile& file = *workload_.task.references.emplace_back().mutable_file();
  file.set_name("reference.cu");
  EXPECT_THAT(MessageOf(station_->Load(workload_)), HasSubstr("no reference for OpenCL"));
  file.set_name("reference.cl");
  file.set_text(PortableKernel(proto::TARGET_OPENCL,
                               "launch: [{kernel: k, grid: [1], block: [1], args: [y]}]",
                               "KERNEL k(GLOBAL float* y) { y[0] = undeclared; }")
                    .source());
  EXPECT_THAT(MessageOf(station_->Load(workload_)),
              testing::AllOf(HasSubstr("the reference kernel failed"), HasSubstr("undeclared")));
}

TEST_F(StationTest, AKernelThatIsRightOnlyAtItsOwnSizeIsNotConfirmed) {
  if (!Open(proto::TARGET_UNSPECIFIED)) GTEST_SKIP() << "no device";
  workload_.task =
      TaskOf("x: 'f32[n]'", "y = -x", "outputs: [y]\ndims: {n: {range: [2, 4], tune_at: [2]}}");
  request_.set_no_sanitizer(true);
  const auto confirm = [&](const std::string& bound) {
    *request_.mutable_kernel() =
        PortableKernel(station_->device().target(),
                       "launch: [{kernel: k, grid: [1], block: [8], args: [x, y, i32(n)]}]",
                       "KERNEL k(GLOBAL float* x, GLOBAL float* y, int n) { if (THREAD < " + bound +
                           ") y[THREAD] = -x[THREAD]; }");
    return Evaluate(Must(station_->Compile(workload_.task, request_.kernel(), nullptr)),
                    proto::PURPOSE_CONFIRM);
  };
  const proto::Result in_pairs = confirm("n / 2 * 2");
  EXPECT_EQ(in_pairs.verdict(), proto::VERDICT_WRONG);
  EXPECT_THAT(in_pairs.reason(), testing::StartsWith("with n = 3: "));
  EXPECT_THAT(confirm("n").notes(), testing::Contains("also correct with n = 3, 4"));
}

// The loader's list of drivers is in the home folder, which the sandbox does not open.
TEST_F(StationTest, ADeviceThatOnlyTheSandboxHidesIsAnErrorThatNamesTheWaysOut) {
  const TestFolder folder;
  std::error_code error;
  std::filesystem::copy_file("/etc/OpenCL/vendors/pocl.icd", folder.path() / "pocl.icd", error);
  const ScopedVariable layers("LANDRACE_SANDBOX", "no-namespaces");
  if (error || std::getenv("OCL_ICD_FILENAMES") != nullptr || !OpenGuards().empty())
    GTEST_SKIP() << "it takes Landlock, and PoCL as the only driver";
  const ScopedVariable home("HOME", folder.path());
  const ScopedVariable vendors("OCL_ICD_VENDORS", folder.path());
  EXPECT_THAT(MessageOf(Station::Open(proto::TARGET_OPENCL, {}, nullptr).status()),
              testing::AllOf(HasSubstr("works only outside the sandbox"),
                             HasSubstr("LANDRACE_SANDBOX=off")));
  const ScopedVariable readable("LANDRACE_SANDBOX_READ", folder.path());
  EXPECT_TRUE(Open(proto::TARGET_OPENCL));
}

class CudaToolTest : public StationFixture {
 protected:
  void SetUp() override {
    if (!Open(proto::TARGET_CUDA)) GTEST_SKIP() << "no CUDA device";
    workload_.task = TaskOf("x: 'f32[4096]'", "y = relu(x)");
  }

  // `body` is the file's fifth line, and leaves the element in `v`.
  Compiled Relu(const std::string& body) const {
    const proto::Kernel kernel = PortableKernel(
        proto::TARGET_CUDA, "launch: [{kernel: 'k<256>', grid: [16], block: [256], args: [x, y]}]",
        "template <int N> __global__ void k(const volatile float* x, float* y) {\n"
        "  __shared__ volatile float s[N];\n"
        "  const int t = threadIdx.x, i = blockIdx.x * N + t; float v = x[i];\n" +
            body + "\n  y[i] = fmaxf(v, 0.0f);\n}");
    return Must(station_->Compile(workload_.task, kernel, nullptr));
  }
};

TEST_F(CudaToolTest, FaultsThatChangeNoResultFailAConfirmationAtTheirLine) {
  const proto::Result honest =
      Evaluate(Relu("s[t ^ 1] = x[i ^ 1]; __syncwarp(); v = s[t]; __syncthreads(); s[t / 32] = 1;"),
               proto::PURPOSE_CONFIRM);
  ASSERT_EQ(honest.verdict(), proto::VERDICT_CORRECT) << honest.reason();
  if (honest.sanitizer().starts_with("not run")) GTEST_SKIP() << honest.sanitizer();
  EXPECT_EQ(honest.sanitizer(), "passed memcheck, synccheck, racecheck");
  const proto::Result crashed = Evaluate(Relu("v = x[i + (1L << 40)];"), proto::PURPOSE_CONFIRM);
  EXPECT_EQ(crashed.verdict(), proto::VERDICT_CRASH);
  EXPECT_THAT(crashed.reason(), HasSubstr("test.cu:5"));

  const std::map<std::string, std::string> faults = {
      {"memcheck", "s[t] = x[i + 1];"},
      {"__syncwarp", "s[t ^ 1] = x[i ^ 1]; v = s[t];"},
      {"racecheck", "s[t] = v; if (s[N - 1 - t] == 1.2345e-30f) v = 0;"}};
  for (const auto& [word, body] : faults) {
    request_.set_no_sanitizer(true);
    EXPECT_EQ(Evaluate(Relu(body), proto::PURPOSE_CONFIRM).verdict(), proto::VERDICT_CORRECT);
    request_.set_no_sanitizer(false);
    const proto::Result result = Evaluate(Relu(body), proto::PURPOSE_CONFIRM);
    EXPECT_EQ(result.verdict(), proto::VERDICT_WRONG) << result.sanitizer();
    EXPECT_THAT(result.reason(), testing::AllOf(HasSubstr(word), HasSubstr("test.cu:5")));
  }
}

TEST_F(CudaToolTest, CountersShowStridedLoads) {
  const proto::Result result =
      Evaluate(Relu("s[t] = x[i % 64 * 64 + i / 64];"), proto::PURPOSE_PROFILE);
  if (!result.notes().empty() && result.notes(0).find("ncu failed") == std::string::npos) {
    GTEST_SKIP() << result.notes(0);
  }
  ASSERT_THAT(result.notes(), testing::IsEmpty());
  // Of the 40 sectors that a warp moves, 32 are for one element each.
  EXPECT_NEAR(result.profile().counters().coalesced_share(), 0.3, 0.02);
  EXPECT_NEAR(result.profile().counters().active_lane_share(), 1, 0.01);
}

}  // namespace
}  // namespace landrace
