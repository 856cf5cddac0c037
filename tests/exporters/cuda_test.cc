#include "exporters/cuda.h"

#include <sys/wait.h>

#include <cmath>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <random>
#include <sstream>

#include "absl/strings/str_replace.h"
#include "exporters/torch.h"
#include "fmt/format.h"
#include "generator/generator.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "task/files/task_file.h"
#include "task/interpreter.h"
#include "task/kernels/kernel_file.h"
#include "task/user_kernels.h"
#include "tests/fake_devices.h"

namespace landrace {
namespace {

namespace fs = std::filesystem;
using ::testing::ContainsRegex;
using ::testing::HasSubstr;
using ::testing::Not;

constexpr int kNoDevice = 77;  // From data/driver.cu.
constexpr char kData[] = "tests/exporters/data/";

std::string TextOf(const fs::path& file) {
  std::ostringstream text;
  text << std::ifstream(file, std::ios::binary).rdbuf();
  return text.str();
}

std::string Export(const Task& task, const std::string& source, const std::string& remark = "") {
  proto::Kernel kernel;
  kernel.set_target(proto::TARGET_CUDA);
  kernel.set_source(source);
  return ExportCuda(
             {{task, ResolveKernel(kernel, task, FakeHopper()).value(), FakeHopper(), remark}})
      .value();
}

Task EveryFeatureTask() { return LoadTask(std::string(kData) + "every_feature.yaml").value(); }
std::string EveryFeatureKernel() { return TextOf(std::string(kData) + "every_feature.cu"); }

TEST(ExportCuda, TakesInputsInOrderThenOutputsWorkspaceAndStream) {
  EXPECT_THAT(Export(EveryFeatureTask(), EveryFeatureKernel()), HasSubstr(R"(
extern "C" cudaError_t subject_launch(
    const float* in_x,   // f32[4096]
    float in_gain,       // a scalar
    float* inout_state,  // f32[4096]
    float* out_y,        // f32[4096]
    void* workspace,     // 16640 bytes
    cudaStream_t stream) {)"));
}

TEST(ExportCuda, KeepsTheNameAndTheRemarkInsideComments) {
  Task task = EveryFeatureTask();
  task.name = "3x3 pool\n#error name";
  const std::string text = Export(task, EveryFeatureKernel(), "fast\r#error remark\nC:\\ ");
  EXPECT_THAT(text, HasSubstr(" task_3x3_pool__error_name_launch("));
  EXPECT_THAT(text, HasSubstr("\n// fast #error remark\n"));
  EXPECT_THAT(text, Not(ContainsRegex("[\r\n]#error|\\\\ *\n")));
}

TEST(ExportCuda, RefusesAnOpenClKernel) {
  proto::LaunchPlan plan;
  plan.set_target(proto::TARGET_OPENCL);
  const absl::Status status = ExportCuda({{EveryFeatureTask(), plan, FakeHopper(), ""}}).status();
  EXPECT_EQ(status.code(), absl::StatusCode::kInvalidArgument);
  EXPECT_THAT(std::string(status.message()), HasSubstr("OpenCL"));
}

// Builds and runs programs in a folder of its own.
class ExportWithNvcc : public ::testing::Test {
 protected:
  void SetUp() override {
    std::string pattern = fs::temp_directory_path() / "landrace-export-XXXXXX";
    ASSERT_NE(mkdtemp(pattern.data()), nullptr);
    folder_ = pattern;
    if (Shell("command -v nvcc") != 0) GTEST_SKIP() << "nvcc is not installed";
  }

  void TearDown() override { fs::remove_all(folder_); }

  void Put(const std::string& name, const std::string& text) const {
    std::ofstream(folder_ / name, std::ios::binary) << text;
  }

  // Returns the exit status. Printed() then has what the command wrote.
  int Shell(const std::string& command) const {
    setenv("LANDRACE_TEST_FOLDER", folder_.c_str(), 1);
    const std::string line = fmt::format(
        R"(cd "$LANDRACE_TEST_FOLDER" && PATH="$PATH:/usr/local/cuda/bin" && {} >printed 2>&1)",
        command);
    const int status = std::system(line.c_str());
    return WIFEXITED(status) ? WEXITSTATUS(status) : -1;
  }

  std::string Printed() const { return TextOf(folder_ / "printed"); }

  int Build(const std::string& sources) const {
    return Shell("nvcc -std=c++17 -gencode arch=compute_90a,code=sm_90a -o program " + sources);
  }

  // Always builds the export. With a GPU, also holds its outputs against the interpreter's.
  void ExpectRightResults(Task task, const std::string& kernel, double tolerance) const {
    task.name = "subject";
    Put("subject.cu", Export(task, kernel));
    Put("driver.cu", TextOf(std::string(kData) + "driver.cu"));
    ASSERT_EQ(Build("-Werror all-warnings driver.cu"), 0) << Printed();

    const std::vector<HostTensor> inputs = RandomInputs(task);
    int files = 0;
    for (const HostTensor& input : inputs) Put(std::to_string(files++), Encode(input));
    std::vector<std::string> output_files;
    for (const TaskOutput& output : task.outputs) {
      output_files.push_back(std::to_string(output.updates ? *output.updates : files++));
      if (!output.updates) Put(output_files.back(), std::string(output.type.bytes(), '\xff'));
    }
    const int status = Shell("./program");
    if (status == kNoDevice) GTEST_SKIP() << "compiled, but there is no Hopper GPU to run on";
    ASSERT_EQ(status, 0) << Printed();

    const std::vector<HostTensor> expected = Interpret(task, inputs);
    for (size_t i = 0; i < expected.size(); ++i) {
      const HostTensor actual = Decode(task.outputs[i].type, TextOf(folder_ / output_files[i]));
      EXPECT_LT(RelativeError(actual.reals, expected[i].reals), tolerance) << task.outputs[i].name;
    }
  }

 private:
  static std::vector<HostTensor> RandomInputs(const Task& task) {
    std::mt19937 random(1);
    std::normal_distribution<double> normal;
    std::vector<HostTensor> inputs;
    for (const TaskInput& input : task.inputs) {
      HostTensor tensor{input.type, std::vector<double>(input.type.elements())};
      for (double& value : tensor.reals) {
        value = RoundTo(input.type.dtype,
                        input.value ? std::get<double>(*input.value) : normal(random));
      }
      inputs.push_back(std::move(tensor));
    }
    return inputs;
  }

  // The largest error, over the largest value. NaN stays NaN.
  static double RelativeError(const std::vector<double>& actual,
                              const std::vector<double>& expected) {
    double error = 0;
    double size = 0;
    for (size_t i = 0; i < expected.size(); ++i) {
      if (std::isnan(actual.at(i))) return NAN;
      error = std::max(error, std::abs(actual[i] - expected[i]));
      size = std::max(size, std::abs(expected[i]));
    }
    return error / size;
  }

  fs::path folder_;
};

TEST_F(ExportWithNvcc, LauncherChecksItsPointersThenMakesThePlansCallsUntilOneFails) {
  Put("subject.cu", Export(EveryFeatureTask(), EveryFeatureKernel()));
  Put("fake_runtime.cu", TextOf(std::string(kData) + "fake_runtime.cu"));
  ASSERT_EQ(Build("fake_runtime.cu"), 0) << Printed();
  ASSERT_EQ(Shell("./program"), 0) << Printed();
  EXPECT_EQ(Printed(), R"(16640 bytes
set 4 bytes at 0x1000 to 0 on 0x7
allow 65536 bytes
any size 1
shift(0x10, 2.5, 0.25, 4096, 0x1100) 32x1x1 of 128x1x1 with 65536 on 0x7 16x1x1
divide(0x10, 0x1100, 0x1000, 0x30) 16x1x1 of 256x1x1 with 0 on 0x7 cooperative 1
advance(0x10, 0x20) 4x2x2 of 32x4x2 with 0 on 0x7
cudaSuccess
cudaErrorInvalidValue
cudaErrorInvalidValue
cudaErrorMisalignedAddress
cudaErrorMisalignedAddress
set 4 bytes at 0x1000 to 0 on 0x7
allow 65536 bytes
cudaErrorNotSupported
)");
}

constexpr char kAwkwardTask[] = R"(
dims: {T: 64, index: 2, y1: 3}
inputs:
  stream: bf16[T]
  workspace: f16[T]
  float: {type: f64, value: 2}
  errno: i64[T]
  kernel: bool[T]
compute: |
  new = where(kernel, stream * workspace * float, errno)
outputs: [new]
name: )";

constexpr char kAwkwardKernel[] = R"kernel(/* landrace
params: {N: [32], config: [1], error: [0]}
launch:
  - {kernel: "fill<N>", grid: [T / N], block: [N], args: [new, "f32(-inf)", "bf16(0.5)"]}
  - {kernel: fold_y, grid: [1], block: [1], args: [stream, workspace, float, errno, kernel, new]}
*/
#include <cuda_fp16.h>
#define arguments 3
struct bf16 { unsigned short bits; };
__device__ float atomicMax(float* p, float v) { return atomicMax((int*)p, __float_as_int(v)); }
__device__ float twice(float v) { return v * index + y1 + config + error + arguments; }
template <int kThreads>
__global__ void fill(float* y, float value, bf16) { y[threadIdx.x] = twice(value) + FLT_MAX; }
extern "C" __global__ void never_launched() {}
extern "C" __global__ void fold_y(const bf16*, const half*, double, const int64_t*, const bool*,
                                  float* y) { atomicMax(y, T); }
)kernel";

TEST_F(ExportWithNvcc, TwoExportsWithEqualAndAwkwardNamesShareAProgramButNoKernel) {
  for (const std::string name : {"first", "second"}) {
    Put(name + ".cu", Export(ParseTask(kAwkwardTask + name, "task.yaml").value(), kAwkwardKernel));
  }
  Put("main.cc", R"(
    namespace first_kernels { const void* landrace_kernel_0(); }
    namespace second_kernels { const void* landrace_kernel_0(); }
    int main() { return first_kernels::landrace_kernel_0() == second_kernels::landrace_kernel_0(); }
  )");
  ASSERT_EQ(Build("first.cu second.cu main.cc"), 0) << Printed();
  EXPECT_EQ(Shell("./program"), 0);
}

constexpr char kRangedTask[] = R"(
name: subject
dims: {n: {range: [2, 1000], tune_at: [4, 400]}}
inputs: {x: "f32[n, 3]"}
compute: y = x * 2
outputs: [y]
)";

// Each size's kernel has its own meaning for one macro.
constexpr char kRangedKernel[] = R"kernel(/* landrace
params: {BLOCK: [8, 32]}
scratch: {s: "f32[n, 5]", t: "f32[2]"}
zero: [y, t]
launch: [{kernel: twice, grid: ["cdiv(3 * n, BLOCK)"], block: [BLOCK], args: [x, y, t, "i32(3 * n)"]}]
*/
#ifndef WIDTH
#if BLOCK == 8
#define WIDTH 8
#else
#define WIDTH 32
#endif
#endif
static_assert(WIDTH == BLOCK);
extern "C" __global__ void twice(const float* x, float* y, float* t, int count) {}
)kernel";

TEST_F(ExportWithNvcc, LauncherOfAFamilyChoosesByTheSizeAndRefusesOneOutsideTheRange) {
  std::vector<ExportedTask> family;
  const std::vector<Task> tasks = ParseTaskSizes(kRangedTask, "task.yaml").value();
  for (const Task& task : tasks) {
    proto::Kernel kernel;
    kernel.set_target(proto::TARGET_CUDA);
    kernel.set_source(kRangedKernel);
    (*kernel.mutable_params())["BLOCK"] = family.empty() ? 8 : 32;
    family.push_back({task, ResolveKernel(kernel, task, FakeHopper()).value(), FakeHopper(), ""});
  }
  Put("subject.cu", ExportCuda(family).value());
  Put("ranged_caller.cu", TextOf(std::string(kData) + "ranged_caller.cu"));
  ASSERT_EQ(Build("ranged_caller.cu"), 0) << Printed();
  ASSERT_EQ(Shell("./program"), 0) << Printed();
  EXPECT_EQ(Printed(), R"(1: 0 bytes, cudaErrorInvalidValue
2: 264 bytes, set 24 at 0x20, set 8 at 0x1100, kernel 0 on 6 in 1 of 8, cudaSuccess
40: 1032 bytes, set 480 at 0x20, set 8 at 0x1400, kernel 0 on 120 in 15 of 8, cudaSuccess
41: 1032 bytes, set 492 at 0x20, set 8 at 0x1400, kernel 1 on 123 in 4 of 32, cudaSuccess
1000: 20232 bytes, set 12000 at 0x20, set 8 at 0x5f00, kernel 1 on 3000 in 94 of 32, cudaSuccess
1001: 0 bytes, cudaErrorInvalidValue
)");
}

TEST(ExportTorch, WritesEveryPartOfALaunchAndKeepsTheRemarkAsText) {
  const Task task = EveryFeatureTask();
  proto::Kernel kernel;
  kernel.set_target(proto::TARGET_CUDA);
  kernel.set_source(EveryFeatureKernel());
  const proto::LaunchPlan plan = ResolveKernel(kernel, task, FakeHopper()).value();
  const std::string text = ExportTorch({{task, plan, FakeHopper(), "\"\"\" ''' \\\r"}}).value();
  for (const char* part :
       {R"(\"\"\" ''' \\\x0d)", "shared=65536,", "cluster=(16, 1, 1),", "cooperative=True,",
        R"(args=["x", "gain", (torch.float32, 0.25), (torch.int64, 4096), "shifted"],)",
        R"(scratch={"total": 4 * 1, "shifted": 4 * 4096},)", R"(zero=["total"],)", "-arch=sm_90a",
        "\ndef subject(x, gain, state):\n"}) {
    EXPECT_THAT(text, HasSubstr(part));
  }
  EXPECT_THAT(text, Not(ContainsRegex("from landrace|class OpenClProgram|class KernelModule")));
}

TEST_F(ExportWithNvcc, UsersKernelCompilesAloneByItsOwnCommand) {
  Task task = LoadTask("configs/examples/stencil.yaml").value();
  task.options = {"--use_fast_math", "-cl-mad-enable", "-DGAIN=2"};
  proto::Kernel kernel = ReferenceFor(task, proto::TARGET_CUDA).value();
  kernel.set_source(absl::StrReplaceAll(
      kernel.source(), {{"Real change = 0;",
                         "static_assert(BLOCK_X == 64 && kDepth == 4 && GAIN == 2);"
                         "Real change = 0 * ::grid_index(grid, 0, 0, 0);"}}));
  (*kernel.mutable_params())["BLOCK_X"] = 64;
  (*kernel.mutable_params())["DEPTH"] = 4;
  const std::string text =
      ExportCuda({{task, ResolveKernel(kernel, task, FakeHopper()).value(), FakeHopper(), ""}})
          .value();
  EXPECT_THAT(text, HasSubstr("static_assert(BLOCK_X"));
  EXPECT_THAT(text, Not(HasSubstr("int main")));
  const size_t start = text.find("nvcc -std");
  const std::string command = text.substr(start, text.find('\n', start) - start);
  EXPECT_THAT(command, HasSubstr(" --use_fast_math "));
  Put("stencil.cu", text);
  EXPECT_EQ(Shell(command), 0) << Printed();
}

TEST_F(ExportWithNvcc, GpuRunsEveryKindOfLaunchAndArgument) {
  ExpectRightResults(EveryFeatureTask(), EveryFeatureKernel(), 1e-4);
}

TEST_F(ExportWithNvcc, GpuRunsTheExampleKernel) {
  ExpectRightResults(LoadTask("configs/examples/rmsnorm.yaml", {{"rows", 5}}).value(),
                     TextOf("configs/examples/rmsnorm.cu"), 1e-5);
}

TEST_F(ExportWithNvcc, GpuRunsAGeneratedKernelWithHalfPrecisionAScalarAndAnUpdate) {
  const Task task =
      LoadTask("configs/tasks/rmsnorm_residual.yaml", {{"tokens", 5}, {"hidden", 4104}}).value();
  ExpectRightResults(task, Generate(task, FakeHopper(), {}).value().source, 1e-2);
}

}  // namespace
}  // namespace landrace
