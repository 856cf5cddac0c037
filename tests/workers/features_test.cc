#include "task/kernels/kernel_file.h"
#include "tests/workers/on_each_target.h"
#include "workers/cuda/compiler.h"
#include "workers/device/device.h"
#include "workers/opencl/preprocessor.h"
#include "workers/opencl/source_features.h"
#include "workers/targets/targets.h"

namespace landrace {
namespace {

std::string Preprocessed(const std::string& source) {
  return fmt::format("{}", fmt::join(Preprocess(source), " "));
}

TEST(PreprocessorTest, ExpandsAsCDoes) {
  EXPECT_EQ(Preprocessed("#define N 4\n#define J(a, b) a##b\n#define C(a, b) J(a, b)\n"
                         "#define LOAD C(vload, N)\nLOAD(0, p) J(x, N)"),
            "vload4 ( 0 , p ) xN");
  EXPECT_EQ(Preprocessed("#define F(x) (x + \\\n 1)\n#define G F\nG(F(2)) F"),
            "( ( 2 + 1 ) + 1 ) F");
  EXPECT_EQ(Preprocessed("#define A (A)\n#define V(f, ...) f(__VA_ARGS__)\nV(g, A, 2) // c"),
            "g ( ( A ) , 2 )");
}

TEST(PreprocessorTest, KeepsOnlyTheBranchesThatHold) {
  EXPECT_EQ(Preprocessed("#define N 6\n#if N % 4 == 0\na\n#elif defined(N) && N / 2 > 1 + 1\nb\n"
                         "#ifdef M\nc\n#else\nd\n#endif\n#else\n#if 1\ne\n#endif\n#endif\n"
                         "#undef N\n#ifndef N\nN\n#endif"),
            "b d N");
}

proto::Features OfOpenCl(const std::string& source, const std::string& kernel = "k") {
  proto::LaunchPlan plan;
  plan.set_translation_unit(source);
  plan.add_launches()->set_kernel(kernel);
  return OpenClSourceFeatures(plan, Preprocess(plan.translation_unit()));
}

TEST(OpenClFeaturesTest, WidthComesFromGlobalAccessesAlone) {
  const auto width = [](const std::string& body) {
    return OfOpenCl("typedef float2 pair; kernel void k(global float* x, global ushort* h) {" +
                    body + "}")
        .widest_access_bytes();
  };
  EXPECT_EQ(width("x[0] = 1;"), 4);
  EXPECT_EQ(width("float4 v = vload4(0, x + 4);"), 16);
  EXPECT_EQ(width("vstore8((ushort8)(x[0]), 0, h);"), 16);
  EXPECT_EQ(width("vstore_half4_rte(v, 0, (global half*)h);"), 8);
  EXPECT_EQ(width("*(global pair*)x = 0;"), 8);
  EXPECT_EQ(width("local float t[16]; float p[8]; vstore16(vload16(0, t), 0, t); vload8(0, p);"),
            4);
}

TEST(OpenClFeaturesTest, FollowsCallsAndTellsGlobalAtomicsFromLocalOnes) {
  const std::string start =
      "void wait(void) { barrier(CLK_LOCAL_MEM_FENCE); }\n"
      "__attribute__((reqd_work_group_size(8, 1, 1))) kernel void k(global int* y) { local int n;";
  EXPECT_TRUE(OfOpenCl(start + "wait(); }").block_barriers());
  EXPECT_TRUE(OfOpenCl(start + "atomic_inc(&y[1]); }").grid_wide());
  const proto::Features plain = OfOpenCl(start + "atomic_inc(&n); }");
  EXPECT_FALSE(plain.grid_wide());
  EXPECT_FALSE(plain.block_barriers());
}

TEST(OpenClFeaturesTest, NamesCommentsAndDeadCodeChangeNothing) {
  const auto kernel = [](int size, const char* function) {
    return fmt::format(
        "enum {{ n = {} }};\nfloat f(float v) {{ return {}(v) * n; }}\n"
        "kernel void k(global float* x) {{ x[0] = f(x[1]); }}",
        size, function);
  };
  const proto::Features first = OfOpenCl(kernel(3, "exp"));
  const proto::Features renamed = OfOpenCl(R"(enum { size = 3 };  // barrier(0); vload4(0, p)
      void dead(global float4* p) { barrier(0); atomic_inc(p); }
      float tile(float barrier) { return exp(barrier) * size; }
      kernel void other(global float* vload4) { vload4[0] = tile(vload4[1]); })",
                                           "other");
  EXPECT_EQ(renamed.SerializeAsString(), first.SerializeAsString());
  EXPECT_NE(OfOpenCl(kernel(3, "log")).binary_hash(), first.binary_hash());
  EXPECT_NE(OfOpenCl(kernel(4, "exp")).binary_hash(), first.binary_hash());
}

class PtxFeaturesTest : public testing::Test {
 protected:
  void SetUp() override {
    if (!FindNvrtc(nullptr).ok()) GTEST_SKIP() << "no NVRTC";
  }
  static proto::Features Of(const std::string& source, const std::string& kernel = "k") {
    proto::LaunchPlan plan;
    plan.set_target(proto::TARGET_CUDA);
    plan.set_translation_unit(source);
    plan.add_launches()->set_kernel(kernel);
    return Must(Compile(plan, 90)).features();
  }
  static proto::Features OfBody(const std::string& body) {
    return Of("__global__ void k(float* x, int i) { __shared__ float4 t[32];" + body + "}");
  }
};

TEST_F(PtxFeaturesTest, EachInstructionSetsItsOwnFeature) {
  const proto::Features shared =
      OfBody("t[i] = t[i + 1]; __syncwarp(); x[0] = atomicAdd(&t[2].x, 1.f);");
  EXPECT_EQ(shared.widest_access_bytes(), 4);
  EXPECT_FALSE(shared.block_barriers() || shared.grid_wide() || shared.warp_primitives());
  EXPECT_EQ(OfBody("((float4*)x)[0] = __ldcs((float4*)x + i);").widest_access_bytes(), 16);
  EXPECT_TRUE(OfBody("__syncthreads();").block_barriers());
  EXPECT_TRUE(OfBody("x[0] = __shfl_xor_sync(~0u, x[i], 1);").warp_primitives());
  EXPECT_TRUE(OfBody("atomicAdd(x, 1.f);").grid_wide());
  EXPECT_TRUE(OfBody(R"(asm volatile("wgmma.fence.sync.aligned;");)").tensor_cores());
  const proto::Features copy =
      OfBody(R"(asm volatile("cp.async.ca.shared.global [%0], [%1], 8;" ::"r"(i), "l"(x));)");
  EXPECT_TRUE(copy.async_copies());
  EXPECT_EQ(copy.widest_access_bytes(), 8);
}

TEST_F(PtxFeaturesTest, NamesCommentsAndDeadCodeChangeNothing) {
  const auto kernel = [](int factor) {
    return fmt::format(R"(__device__ float table[2] = {{1, {}}};
        __device__ __noinline__ float f(float v) {{ return __shfl_xor_sync(~0u, v, 1); }}
        __global__ void k(float* x, int n) {{ while (n--) x[n] = f(x[n]) * table[n % 2]; }})",
                       factor);
  };
  const proto::Features first = Of(kernel(2));
  const proto::Features renamed = Of(R"(
      __global__ void dead(float4* p) { __syncthreads(); p[0] = p[1]; }  // atom.global.add
      __device__ float mma[2] = {1, 2};
      __device__ __noinline__ float bar(float a) { return __shfl_xor_sync(~0u, a, 1); }
      __global__ void atom(float* p, int m) { while (m--) p[m] = bar(p[m]) * mma[m % 2]; })",
                                     "atom");
  EXPECT_TRUE(first.warp_primitives());
  EXPECT_EQ(renamed.DebugString(), first.DebugString());
  EXPECT_NE(Of(kernel(3)).binary_hash(), first.binary_hash());
}

}  // namespace
}  // namespace landrace
