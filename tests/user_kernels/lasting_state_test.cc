#include "tests/user_kernels/user_files.h"

namespace landrace {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::StartsWith;

class LastingState : public WithNvrtc {
 protected:
  std::string Outcome(const std::string& outside, const std::string& inside) const {
    return files_.Outcome(
        fmt::format("{}\n__global__ void k(float* y) {{ int i = y[1]; {} }}", outside, inside));
  }
};

TEST_F(LastingState, MutableGlobalIsRefusedByName) {
  const std::pair<const char*, const char*> cases[] = {
      {"__device__ float memo[8];", "y[0] = memo[i]; memo[1] = y[2];"},
      {"namespace a { static __device__ int memo = 1; }", "y[0] = atomicAdd(&a::memo, 1);"},
      {"__managed__ float memo;", "y[0] = memo++;"},
      {"", "static float memo = 2; y[0] = memo++;"},
      {"template <class T> __device__ T& at() { static T memo; return memo; }",
       "y[0] = at<int>()++;"},
      {"__device__ float memo[2] = {1, 2}; __device__ __noinline__ void set(float* p) { ++*p; }",
       "set(memo + i); y[0] = memo[0];"},
      {"__device__ float memo[2] = {1, 2};", "*(float**)y = memo;"},
      {"__device__ const float memo[2] = {1, 2};", "((volatile float*)memo)[i] = y[2];"},
      {"", R"(asm volatile("{ .global.u32 other, memo; .reg .u64 p; mov.u64 p, memo;"
                           " st.global.u32 [p], %0; }" :: "r"(i));)"}};
  for (const auto& [outside, inside] : cases) {
    EXPECT_THAT(Outcome(outside, inside),
                AllOf(StartsWith("FAILED_PRECONDITION: k.cu: "),
                      testing::ContainsRegex("`(memo|other)` is a (mutable )?global")))
        << outside << inside;
  }
  EXPECT_THAT(Outcome("", "float* p = new float[i]; y[0] = p[i / 2]; p[0] = y[2]; delete[] p;"),
              AllOf(StartsWith("FAILED_PRECONDITION"), HasSubstr("`malloc` or `new`")));
}

TEST_F(LastingState, VariableThatHostCodeWasToFillIsExplained) {
  EXPECT_THAT(Outcome("__constant__ float taps[4];\n"
                      "void upload(float* p) { cudaMemcpyToSymbol(taps, p, 16); }",
                      "y[0] = taps[i];"),
              StartsWith("FAILED_PRECONDITION: k.cu: `taps` is a __constant__ variable with no "
                         "initial value, and no host code runs"));
}

TEST_F(LastingState, TablesAndStringsAreFineWithOrWithoutLineInfo) {
  const std::string code = R"(
__device__ const float table[2] = {1, 2};
__device__ float never_written[2] = {3, 4};
__constant__ float zeros[2] = {0, 0}, weights[2] = {5, 6};
__device__ int of_another_kernel;
__global__ void other() { ++of_another_kernel; }
__device__ __noinline__ float second(const float* p) { return p[1]; }
__global__ void k(float* y) {
  static const int steps[3] = {1, 2, 3};
  const int i = y[1];
  assert(i >= 0);
  if (i > 9) printf("%s %d\n", i > 10 ? "large" : "ten", i);
  y[steps[i]] = second(table + i) + never_written[i] + zeros[i] + second(weights) + sin(double(i));
})";
  proto::LaunchPlan plan = Must(files_.Resolve(code));
  const proto::Binary plain = Must(Compile(plan, 90));
  plan.add_options("-lineinfo");
  const proto::Binary with_lines = Must(Compile(plan, 90));
  EXPECT_EQ(with_lines.entries().at("k").parameters_size(), 1);
  EXPECT_EQ(with_lines.features().widest_access_bytes(), plain.features().widest_access_bytes());
}

TEST(LastingStateInOpenCl, MutableVariableIsRefusedInEveryVersion) {
  UserFiles files(proto::TARGET_OPENCL);
  if (!files.CanCompile()) GTEST_SKIP() << "no OpenCL device";
  const std::string tables =
      "typedef constant float Fixed;\nFixed table[2] = {1, 2};\nstruct Pair { int a, b; };\n"
      "static inline float twice(float v) { return 2 * v; }\n";
  for (const char* version : {"CL1.2", "CL2.0"}) {
    files.task_keys = fmt::format("options: -cl-std={}", version);
    for (const char* code :
         {"global float memo[4];\nKERNEL k(GLOBAL float* y) { y[0] = memo[1]++; }",
          "KERNEL k(GLOBAL float* y) { static int memo = 1; y[0] = memo++; }"}) {
      EXPECT_THAT(files.Outcome(tables + code),
                  StartsWith("FAILED_PRECONDITION: k.cl: `memo` is a mutable global"))
          << version;
    }
  }
  const std::string kernel = "KERNEL k(GLOBAL float* y) { y[0] = twice(table[(int)y[1]]); }";
  EXPECT_EQ(files.Outcome(tables + kernel), "OK");
  EXPECT_THAT(
      files.Outcome("constant float table[2] __attribute__((section(\".data\"))) = {1, 2};\n"
                    "#define twice\n" +
                    kernel),
      HasSubstr("`section`"));
}

}  // namespace
}  // namespace landrace
