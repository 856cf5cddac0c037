#include "workers/device/device.h"

#include <numeric>

#include "task/kernels/kernel_file.h"
#include "tests/workers/on_each_target.h"
#include "workers/cuda/compiler.h"
#include "workers/device/loaded_plan.h"
#include "workers/targets/targets.h"

namespace landrace {
namespace {

using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;

HostTensor Counting(const TensorType& type) {
  HostTensor tensor{.type = type, .reals = std::vector<double>(type.elements())};
  std::iota(tensor.reals.begin(), tensor.reals.end(), 1);
  return tensor;
}

class DeviceTest : public OnEachTarget {
 protected:
  // Copies x[i + from] to y[i + to], for four values of i.
  static absl::StatusOr<std::vector<HostTensor>> Shift(const std::string& args,
                                                       const std::string& more = "") {
    const Task task = TaskOf("x: 'f32[4]'", "y = x + 0");
    const proto::Kernel kernel = PortableKernel(
        GetParam(), more + "launch: [{kernel: shift, grid: [1], block: [4], args: [" + args + "]}]",
        "KERNEL shift(GLOBAL const float* x, GLOBAL float* y, int from, int to) {\n"
        "  y[THREAD + to] = x[THREAD + from];\n}");
    return RunKernel(task, kernel, {Counting(task.inputs[0].type)});
  }
};
INSTANTIATE_ON_EACH_TARGET(DeviceTest);

TEST_P(DeviceTest, OutputsAndScratchStartAsNanUnlessZeroed) {
  EXPECT_THAT(Must(Shift("x, y, i32(0), i32(0)"))[0].reals, ElementsAre(1, 2, 3, 4));
  const std::string scratch = "scratch: {s: 'f32[4]'}, ";
  EXPECT_THAT(Must(Shift("y, s, i32(0), i32(0)", scratch))[0].reals, Each(testing::IsNan()));
  EXPECT_THAT(Must(Shift("s, y, i32(0), i32(0)", scratch))[0].reals, Each(testing::IsNan()));
  EXPECT_THAT(Must(Shift("s, y, i32(0), i32(0)", scratch + "zero: [s], "))[0].reals, Each(0));
}

TEST_P(DeviceTest, AWriteOutsideATensorIsFoundEvenIfItCopiesAnotherBand) {
  EXPECT_THAT(MessageOf(Shift("x, y, i32(1), i32(1)").status()),
              HasSubstr("past the end of `y`, at byte 16"));
  EXPECT_THAT(MessageOf(Shift("x, y, i32(-1), i32(-1)").status()),
              HasSubstr("before the start of `y`"));
}

TEST_P(DeviceTest, ArgumentsThatDoNotFitTheSignatureAreRefused) {
  for (const auto& [args, cause] : std::map<std::string, std::string>{
           {"x, y, i32(0)", "takes 4 arguments, but its launch passes 3"},
           {"x, y, i64(0), i32(0)", "type i64 as argument 3"},
           {"x, y, i32(0), f32(0)", "type f32 as argument 4"},
           {"x, y, x, i32(0)", "the tensor `x` as argument 3"},
           {"i32(0), y, i32(0), i32(0)", "type i32 as argument 1"}}) {
    const absl::Status status = Shift(args).status();
    EXPECT_TRUE(absl::IsFailedPrecondition(status)) << status;
    EXPECT_THAT(MessageOf(status), HasSubstr(cause));
  }
}

TEST_P(DeviceTest, ScalarsOfEveryTypeArriveByValue) {
  const Task task = TaskOf(
      "x: 'f64[5]', h: {type: f16, value: 1}, b: {type: bf16, value: 1}, "
      "on: {type: bool, value: true}, n: {type: i64, value: 1}",
      "y = where(on, x + h + b + n, x)");
  const proto::Kernel kernel = PortableKernel(
      GetParam(), "launch: [{kernel: k, grid: [1], block: [1], args: [y, h, b, on, n, f64(0.1)]}]",
      "KERNEL k(GLOBAL double* y, unsigned short h, unsigned short b, unsigned char on, long n,\n"
      "         double d) { y[0] = h; y[1] = b; y[2] = on; y[3] = n; y[4] = d; }");
  const auto outputs = RunKernel(task, kernel,
                                 {Counting(task.inputs[0].type),
                                  {task.inputs[1].type, {2}},
                                  {task.inputs[2].type, {-2}},
                                  {task.inputs[3].type, {}, {1}},
                                  {task.inputs[4].type, {}, {int64_t{1} << 40}}});
  EXPECT_THAT(Must(outputs)[0].reals, ElementsAre(0x4000, 0xc000, 1, 0x1p40, 0.1));
}

proto::LaunchPlan HopperPlan(const std::string& header, const std::string& code) {
  return Must(ResolveKernel(PortableKernel(proto::TARGET_CUDA, header, code),
                            TaskOf("x: 'f32[16]'", "y = x + 0"), FakeHopper()));
}

class NvrtcTest : public testing::Test {
 protected:
  void SetUp() override {
    if (!FindNvrtc(nullptr).ok()) GTEST_SKIP() << "no NVRTC";
  }
};

TEST_F(NvrtcTest, TheCLibrarysHeadersAndTheToolkitsWorkTogether) {
  ASSERT_OK(CompileForCuda(HopperPlan("launch: [{kernel: k, grid: [1], block: [1], args: [y]}]", R"(
#include <cstdint>
#include <stdint.h>
#include <cmath>
#include <math.h>
#include <cfloat>
#include <cuda_runtime.h>
#include <cuda_fp16.h>
#include <cuda_bf16.h>
#include <cooperative_groups.h>
#include <cuda/std/limits>
#include <cuda/std/cstdint>
constexpr float kLowest = -INFINITY;
KERNEL k(float* y) {
  const std::uint32_t a = 1;
  const int64_t b = INT64_MAX;
  y[0] = a + b + kLowest + NAN + FLT_MAX + std::exp(y[1]) + M_PI + __half2float(__half(y[2])) +
         cuda::std::numeric_limits<float>::max();
})"),
                           90));
}

TEST_F(NvrtcTest, SignaturesAreReadForTemplatesAndSmallTypes) {
  const proto::LaunchPlan plan = HopperPlan(
      "launch: [{kernel: 'k<4>', grid: [1], block: [1], args: [y, f16(1), bool(1), f64(1), "
      "i64(1)]}]",
      "struct __align__(2) Half { unsigned short bits; };\n"
      "template <int N> __global__ void k(float* y, Half h, bool b, double d, long long n) {\n"
      "  y[0] = N + h.bits + b + d + n; }");
  const proto::Binary binary = Must(Compile(plan, 90));
  const proto::Entry& entry = binary.entries().at("k<4>");
  EXPECT_THAT(entry.symbol(), testing::StartsWith("_Z1kILi4E"));
  std::vector<int> sizes;
  for (const proto::Parameter& parameter : entry.parameters()) sizes.push_back(parameter.bytes());
  EXPECT_THAT(sizes, ElementsAre(8, 2, 1, 8, 8));
  EXPECT_EQ(entry.parameters(3).kind(), proto::Parameter::KIND_FLOAT);
  ASSERT_OK(CheckSignatures(Task(), plan, binary));
  EXPECT_THAT(binary.code(), testing::StartsWith("\177ELF"));
}

TEST_F(NvrtcTest, ACompileErrorGivesTheFilesOwnLine) {
  const absl::Status status =
      CompileForCuda(HopperPlan("launch: [{kernel: k, grid: [1], block: [1], args: [y]}]",
                                "KERNEL k(float* y) {\n  y[0] = missing;\n}"),
                     90);
  EXPECT_TRUE(absl::IsInvalidArgument(status));
  EXPECT_THAT(MessageOf(status), HasSubstr("test.cu(3)"));
}

constexpr const char* kClusterCode = R"(
#include <cooperative_groups.h>
KERNEL rotate(const float* x, float* y) {
  extern __shared__ float tile[];
  const auto cluster = cooperative_groups::this_cluster();
  tile[20000] = x[blockIdx.x];
  cluster.sync();
  y[blockIdx.x] = cluster.map_shared_rank(tile, (blockIdx.x + 1) % 16)[20000];
  cluster.sync();
})";
constexpr const char* kClusterHeader =
    "launch: [{kernel: rotate, grid: [16], block: [1], cluster: [16], shared: 90000, args: [x, "
    "y]}]";
constexpr const char* kCooperativeCode = R"(
#include <cooperative_groups.h>
KERNEL rotate(const float* x, float* s, float* y) {
  s[blockIdx.x] = x[blockIdx.x];
  cooperative_groups::this_grid().sync();
  y[blockIdx.x] = s[(blockIdx.x + 1) % 16];
})";
constexpr const char* kCooperativeHeader =
    "scratch: {s: 'f32[16]'}, "
    "launch: [{kernel: rotate, grid: [16], block: [1], cooperative: true, args: [x, s, y]}]";

TEST_F(NvrtcTest, ClustersAndGridSynchronisationCompileAndCountAsGridWide) {
  EXPECT_TRUE(Must(Compile(HopperPlan(kClusterHeader, kClusterCode), 90)).features().grid_wide());
  ASSERT_OK(CompileForCuda(HopperPlan(kCooperativeHeader, kCooperativeCode), 90));
}

void ExpectRotation(const char* header, const char* code) {
  const Task task = TaskOf("x: 'f32[16]'", "y = x + 0");
  const HostTensor x = Counting(task.inputs[0].type);
  std::vector<double> rotated = x.reals;
  std::rotate(rotated.begin(), rotated.begin() + 1, rotated.end());
  EXPECT_EQ(Must(RunKernel(task, PortableKernel(proto::TARGET_CUDA, header, code), {x}))[0].reals,
            rotated);
}

TEST(CudaLaunchTest, AClusterOfSixteenSharesLargeDynamicMemory) {
  const proto::Device* device = TestDevice(proto::TARGET_CUDA);
  if (device == nullptr || device->max_cluster_size() < 16) GTEST_SKIP() << "no such GPU";
  ExpectRotation(kClusterHeader, kClusterCode);
}

TEST(CudaLaunchTest, ACooperativeLaunchSynchronisesItsGrid) {
  if (TestDevice(proto::TARGET_CUDA) == nullptr) GTEST_SKIP() << "no GPU";
  ExpectRotation(kCooperativeHeader, kCooperativeCode);
}

}  // namespace
}  // namespace landrace
