#include "tests/user_kernels/user_files.h"
#include "workers/device/loaded_plan.h"

namespace landrace {
namespace {

using testing::AllOf;
using testing::HasSubstr;

class HostCode : public WithNvrtc {};

TEST_F(HostCode, EveryFormOfItIsLeftOut) {
  files_.Write("src/checks.h", R"(#pragma once
#include <cublas_v2.h>
#include <sys/time.h>
#ifdef __NVCC__
#define SHARED __host__ __device__
#else
#define SHARED
#endif
#ifdef __cplusplus
extern "C" {
#endif
cudaError_t check(cudaError_t error, const char* where = "{");
#ifdef __cplusplus
}
#endif
static cublasHandle_t handle;
SHARED inline int twice(int v) { return 2 * v; }
inline double twice(const std::string& text) { return 2 * std::stod(text); })");
  files_.kernel = "k<float, Mode::kScaled>";
  EXPECT_EQ(files_.Outcome(R"(#include <iostream>
#include <vector>
#include "checks.h"
using namespace std;
using namespace std::chrono_literals;
using std::vector;
using Clock = std::chrono::steady_clock; typedef std::vector<float> step;
typedef float (*Step)(float);
std::mt19937 engine(42), other{7};
const char* sum = "a host variable with the name of a local";
const dim3 tile(16, 16);
const int kWidth = 4, kHeight = 2;
enum class Mode : int { kPlain, kScaled };
template <typename T> constexpr T half_of(T v) { return v / 2; }
static_assert(half_of(kWidth) == kHeight, "");
static_assert(sizeof(Clock::rep) == 8, "");
class Timer : public std::runtime_error { Clock::time_point start_; };
struct alignas(8) Cell {
 public:
  Cell() = default;
  explicit Cell(const std::vector<float>& v) : a{v[0]}, b(v[1]) { std::cout << a; }
  __device__ float total() const;
  __host__ void print() const { std::cout << total(); }
  friend std::ostream& operator<<(std::ostream& out, Cell c) { return out << c.a; }
  static constexpr int size() { return 2; }
  static std::string name;
  float a, b;
};
std::string Cell::name = "cell";
__device__ float Cell::total() const { return a + b; }
namespace std { template <> struct hash<Cell> { size_t operator()(Cell) const { return 0; } }; }
#define DEFINE_STEP(name, value)                                   \
  __device__ float name##_step(float v) { return value; }          \
  void print_##name(std::ostream& out) {                           \
    out << #value;                                                 \
  }
DEFINE_STEP(negate, -v)
REGISTER_SOMEWHERE(Cell)
__global__ void never_launched(thrust::device_ptr<float> p) {}
namespace app::detail { namespace {
template <typename T, Mode kMode, typename = enable_if_t<(sizeof(T) > 1)>>
static __global__ void __launch_bounds__(128) k(T* y) {
  const Step step = negate_step;
  const uint tile = half_of(threadIdx.x);
  const T sum = Cell{}.total() + step(y[tile]) + twice(Cell::size()) + kHeight;
  if constexpr (is_same<T, float>::value) y[0] = std::min(sum, numeric_limits<T>::max());
  static_assert(__LINE__ == 48);
}
} }
#if defined(WIDE)
void launch(long n) {
#else
void launch(int n) {
#endif
#pragma omp parallel for
  for (int i = 0; i < n; ++i) app::detail::k<float, Mode::kPlain><<<n, 128>>>(nullptr);
}
#if 0
void abandoned() {{ don't
#endif
int main(int argc, char** argv) try { launch(argc); } catch (...) { return 1; })"),
            "OK");
}

TEST_F(HostCode, PyTorchExtensionNeedsNoPyTorch) {
  files_.kernel = "ops::scale<at::Half, c10::BFloat16>";
  EXPECT_EQ(files_.Outcome(R"(#include <torch/extension.h>
#include <ATen/cuda/CUDAContext.h>
#include <cub/cub.cuh>
#define CHECK_INPUT(x) TORCH_CHECK(x.is_cuda(), #x " must be on a GPU")
namespace py = pybind11;
namespace ops {
template <typename T> struct Traits { static constexpr bool kFast = false; };
template <> struct Traits<c10::Float8_e4m3fn> { static constexpr bool kFast = true; };
template <typename scalar_t, typename other_t>
__global__ std::enable_if_t<!Traits<scalar_t>::kFast> scale(scalar_t* y) {
  static_assert(CUDA_VERSION >= 12000 && sizeof(at::acc_type<scalar_t, true>) == 4);
  using Reduce = cub::WarpReduce<at::acc_type<scalar_t, true>>;
  __shared__ typename Reduce::TempStorage storage;
  const float total = Reduce(storage).Sum(y[threadIdx.x] * y[0] + other_t(1) * 0.5f);
  for (int i = 0; i < C10_WARP_SIZE; ++i) y[i] *= y[i] > 0 ? scalar_t(total) : -y[i];
}
}  // namespace ops
at::Tensor forward(torch::Tensor y) {
  CHECK_INPUT(y);
  AT_DISPATCH_FLOATING_TYPES(y.scalar_type(), "scale", [&] {
    ops::scale<scalar_t, float><<<1, 32, 0, at::cuda::getCurrentCUDAStream()>>>(y.data_ptr<scalar_t>());
  });
  return y;
}
TORCH_LIBRARY(ops, m) { m.def("forward", &forward); }
PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) { m.def("forward", &forward, py::arg("y")); })"),
            "OK");
}

TEST_F(HostCode, MistakesAreStillReportedAtTheirLines) {
  const std::string host = "int main() {\n  return 0;\n}\n";
  EXPECT_THAT(files_.Outcome(host + "float gain() { return 2; }\n"
                                    "__global__ void k(float* y) { y[0] = gain(); }"),
              AllOf(HasSubstr("k.cu(6): error"), HasSubstr("`gain` is host code")));
  EXPECT_THAT(files_.Outcome("__global__ void k(float* y) { y[0] = 1; }}\n" + host),
              HasSubstr("k.cu(2): error"));
  EXPECT_THAT(files_.Outcome(host + "const int kTile = 3;\nstatic_assert(kTile == 4);\n"
                                    "__global__ void k(float* y) { y[0] = kTile; }"),
              HasSubstr("k.cu(6): error: static assertion failed"));
  EXPECT_THAT(files_.Outcome("template <int N> __global__ void k(float* y) {}"),
              HasSubstr("with all its template arguments"));
}

TEST_F(HostCode, SignatureMismatchNamesTheFile) {
  const proto::LaunchPlan plan = Must(files_.Resolve("__global__ void k(float* y, int n) {}"));
  EXPECT_EQ(MessageOf(CheckSignatures({}, plan, Must(Compile(plan, 90)))),
            "k.cu:1: kernel `k` takes 2 arguments, but its launch passes 1");
}

TEST(HostCodeInDamagedText, ResolvesOrIsRefused) {
  const std::string_view marks = "[](){}<>,:;='\"\n #*/\\";
  const Task task = Must(LoadTask("configs/examples/stencil.yaml"));
  proto::Kernel kernel = Must(LoadKernel("configs/examples/stencil/heat.cu"));
  const std::string source = kernel.source();
  const size_t code = source.find("#include");
  int without_host_code = 0;
  for (size_t at = code; at < source.size(); at += 13) {
    kernel.set_source(std::string(source).replace(at, at % 3, 1, marks[at % marks.size()]));
    const auto plan = ResolveKernel(kernel, task, FakeHopper());
    ASSERT_TRUE(plan.ok() || absl::IsInvalidArgument(plan.status())) << plan.status();
    if (plan.ok() && plan->translation_unit().find("cudaMalloc") == std::string::npos) {
      ++without_host_code;
    }
  }
  EXPECT_GT(without_host_code, 50);
}

TEST(HostCodeInDamagedText, DeepNestingExhaustsNoStack) {
  std::string macros;
  std::string scopes;
  for (int i = 0; i < 30'000; ++i) {
    macros += fmt::format("#define M{} M{}\n", i, i + 1);
    if (i < 2000) scopes = "namespace n {" + scopes + "}";
  }
  EXPECT_EQ(UserFiles().Resolve(macros + "M0 void f();\n" + scopes).status(), absl::OkStatus());
}

class FixedValues : public WithEachCompiler {};
INSTANTIATE_ON_EACH_TARGET(FixedValues);

TEST_P(FixedValues, GiveWayToParamsButNotToDims) {
  files_.Write("src/sizes.h",
               "#define TILE 16\n#define AREA (TILE * TILE)\nenum { STEP = 1, N = 9 };");
  files_.task_keys = "dims: {N: 5, M: 6}";
  files_.header = "params: {TILE: [4], STEP: [3], DEPTH: [7], WIDE: [2]}, ";
  EXPECT_EQ(files_.Outcome(kHoldsMacro + std::string(R"(#include "sizes.h"
#ifndef WIDE
enum { WIDE = 1, M = 1 };
#endif
KERNEL k(GLOBAL float* y) {
  const int DEPTH = 2;
  HOLDS(all, AREA == 16 && STEP == 3 && DEPTH == 7 && N == 9 && WIDE == 2 && M == 6);
})")),
            "OK");
}

}  // namespace
}  // namespace landrace
