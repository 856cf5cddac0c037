// The Contract family. PoCL runs its FMA engine, which has the same loaders and epilogue as the
// others; those are compiled everywhere, and run where there is a card.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "task/kernels/kernel_file.h"
#include "tests/generator/agreement.h"
#include "tests/workers/device_testing.h"

namespace landrace {
namespace {

using testing::HasSubstr;

const std::vector<Case>& ProductCases() {
  constexpr double kTf32 = 4e-3;
  const std::string y = "outputs: [y]";
  // clang-format off
  static const std::vector<Case> cases = {
      {"odd", "a: 'f32[131, 77]', b: 'f32[77, 71]', c: 'f32[71]'", "y = tanh(a @ b * 0.1 + c)"},
      {"linear", "x: 'f32[2, 140, 168]', w: 'f32[264, 168]', r: 'f32[2, 140, 264]'", "y = relu(linear(x, w)); r = r + y", "outputs: [y]\nupdates: [r]"},
      {"linear_bf16", "x: 'bf16[300, 328]', w: 'bf16[264, 328]', c: 'bf16[264]'", "y = linear(x, w, c)"},
      {"batched_f16", "a: 'f16[3, 136, 70]', b: 'f16[3, 136, 132]'", "y = f32(a.transpose(1, 2) @ b)"},
      {"long", "a: 'f32[33, 5003]', b: 'f32[5003, 5]'", "y = softmax(a @ b * 0.01, -1)"},
      {"gated", "t: 'f32[50, 40]', i: 'i64[67]', g: 'f32[40, 48]', u: 'f32[40, 48]', d: 'f32[48, 9]'", "x = t[i] * 0.2; y = (silu(x @ g) * (x @ u)) @ d"},
      {"views", "a: 'f32[45, 24]', b: 'f32[24, 80]'", "g, u = chunk(triu(a @ b), 2, -1); y = pad((g * u).T @ a, [1, 2, 0, 3]).T"},
      {"convolution", "x: 'f32[2, 16, 13, 12]', w: 'f32[24, 16, 3, 3]', c: 'f32[24]'", "y = max_pool2d(relu(conv2d(x, w, c, padding=1, allow_tf32=True)), 2)", y, Inputs::kSigned, kTf32},
      {"grouped", "x: 'bf16[3, 6, 21, 17]', w: 'bf16[20, 3, 3, 2]'", "y = conv2d(x, w, stride=[2, 1], padding=2, dilation=[1, 2], groups=2)"},
      {"transposed", "x: 'f32[2, 8, 7, 9]', w: 'f32[8, 5, 3, 4]'", "y = conv_transpose2d(x, w, stride=[2, 3], padding=[1, 2], output_padding=1, allow_tf32=False)"},
      {"pooled_phases", "x: 'f32[2, 8, 9, 7]', w: 'f32[8, 6, 3, 3]', c: 'f32[6, 1, 1]'", "y = tanh(max_pool2d(max_pool2d(conv_transpose2d(x, w, stride=2, padding=1, allow_tf32=False) + c, 2), [3, 2]))"},
      {"least_channel", "x: 'f32[3, 4, 9, 8]', w: 'f32[4, 11, 4, 3]', c: 'f32[11]'", "y = amin(sigmoid(conv_transpose2d(x, w, c, stride=2, padding=1, output_padding=[0, 1], allow_tf32=False)), 1)"},
      {"padded_pool", "x: 'f32[2, 5, 37]', w: 'f32[40, 5, 3]'", "y = sum(relu(max_pool1d(conv1d(x, w, allow_tf32=False), 3, padding=1)), 1)"},
      {"long_linear", "x: 'f32[150, 456]', w: 'f32[250, 456]'", "y = linear(x, w)"},
      {"long_tf32", "x: 'f32[3, 264, 256]', w: 'f32[3, 200, 264]'", "y = matmul(w, x, allow_tf32=True)", y, Inputs::kSigned, kTf32},
      {"turned_bf16", "a: 'bf16[2, 456, 3, 256]', b: 'bf16[2, 3, 456, 200]'", "y = a.permute(0, 2, 3, 1) @ b"},
      {"chunks", "x: 'f32[2, 70, 19, 35]', w: 'f32[40, 70, 3, 3]'", "y = conv2d(x, w, padding=1, allow_tf32=True)", y, Inputs::kSigned, kTf32},
      {"volume", "x: 'f32[2, 3, 7, 11, 22]', w: 'f32[9, 3, 3, 3, 3]'", "y = avg_pool3d(relu(conv3d(x, w, allow_tf32=False)), 2)"},
      {"strided", "x: 'f16[2, 150, 40]', w: 'f16[24, 40, 7]'", "y = conv1d(x.transpose(1, 2), w, stride=2, dilation=3, padding=4)"},
      {"channel_softmax", "x: 'f32[2, 8, 9, 13]', w: 'f32[8, 12, 4, 3]', c: 'f32[12, 1, 1]'", "s = conv_transpose2d(x, w, stride=2, padding=1, allow_tf32=False) * 0.3; y = softmax(s, 1) + c; z = logsumexp(s, 1)", "outputs: [y, z]"},
      {"patches", "x: 'f32[160, 3, 12]', w: 'f32[200, 3, 12]'", "y = conv1d(x, w, allow_tf32=False)"},
      {"updated_image", "x: 'f32[2, 8, 20, 22]', w: 'f32[8, 8, 3, 3]'", "x = relu(conv2d(x, w, padding=1, allow_tf32=False)); y = mean(x, [2, 3])", "outputs: [y]\nupdates: [x]"},
      {"kept_scores", "x: 'f32[2, 5, 30]', w: 'f32[7, 5, 3]'", "s = conv1d(x, w, allow_tf32=False); y = log_softmax(s, 1)", "outputs: [y, s]"},
      {"batch_norm", "x: 'f32[3, 8, 30, 38]', w: 'f32[20, 8, 3, 3]'", "s = mish(conv2d(x, w, allow_tf32=False) * 0.2) + 30; m = mean(s, [0, 2, 3]); v = var(s, [0, 2, 3])", "outputs: [m, v]"},
      {"global_pool", "x: 'f32[2, 8, 5, 14, 21]', w: 'f32[8, 6, 3, 3, 3]'", "y = gelu(conv_transpose3d(x, w, stride=2, padding=1, allow_tf32=False) * 0.3); m = mean(y, [2, 3, 4])", "outputs: [y, m]"},
      {"nearest", "a: 'f32[70, 24]', b: 'f32[24, 19]'", "y = argmax(a @ b, -1)"}};
  // clang-format on
  return cases;
}

proto::Device FakeCpu() {
  proto::Device cpu = FakeOpenClGpu();
  cpu.set_is_cpu(true);
  return cpu;
}

// Sets each gene of a program whose kind `change` names.
Genome Changed(const Generated& program, const Genome& change) {
  Genome genome;
  for (const Gene& gene : program.genes) {
    const auto value = change.find(gene.name.substr(gene.name.rfind('.') + 1));
    if (value != change.end()) genome[gene.name] = value->second;
  }
  return genome;
}

// With no reduction in a tile, which only the shared form can hold.
Generated DirectProgram(const Task& task, const proto::Device& device) {
  Genome genome =
      Changed(Generate(task, device, {}).value(), {{"in_tiles", "no"}, {"rows_in_tiles", "no"}});
  genome.merge(Changed(Generate(task, device, genome).value(), {{"tiling", "direct"}}));
  return Generate(task, device, genome).value();
}

// The best guess, each engine's and pipeline's, and random genomes.
std::vector<Generated> ProductPrograms(const Case& example, const Task& task,
                                       const proto::Device& device, int rounds) {
  std::vector<Generated> programs = {Generate(task, device, {}).value()};
  const std::vector<Genome> changes = {
      {{"engine", "fma"}},
      {{"engine", "mma"}},
      {{"tile_rows", "128"}, {"strips", "2"}},
      {{"overlap", "yes"}, {"unroll", "no"}},
      {{"tiling", "shared"}},
      {{"box", "flat"}, {"tile_rows", "128"}},
      {{"box", "16"}},
      {{"tma", "yes"}},
      {{"tma", "yes"}, {"tile_rows", "128"}, {"stages", "2"}},
      {{"tma", "yes"}, {"terms", "split_bf16"}, {"tile_rows", "128"}},
      {{"tile_rows", "256"}, {"stages", "2"}, {"depth", "2"}}};
  for (const Genome& change : changes) {
    // Some of these genes exist only once the others have changed.
    Genome genome =
        Changed(programs[0], change.contains("engine") ? Genome{{"tiling", "shared"}} : change);
    for (int round = 0; round < 2; ++round)
      genome.merge(Changed(Generate(task, device, genome).value(), change));
    Generated program = Generate(task, device, genome).value();
    const auto same = [&](const Generated& other) { return other.source == program.source; };
    if (std::none_of(programs.begin(), programs.end(), same))
      programs.push_back(std::move(program));
  }
  std::mt19937_64 random = RandomFor(example.name);
  for (int i = 0; i < Setting("LANDRACE_TEST_ROUNDS", rounds); ++i)
    programs.push_back(RandomProgram(task, device, random));
  return programs;
}

using Products = testing::TestWithParam<size_t>;

TEST_P(Products, AgreeOnOpenCl) {
  if (TestDevice(proto::TARGET_OPENCL) == nullptr) GTEST_SKIP() << "no OpenCL device";
  const Case& example = ProductCases()[GetParam()];
  const Task task = example.Parse();
  std::vector<Generated> programs = ProductPrograms(example, task, FakeOpenClGpu(), 0);
  ASSERT_THAT(programs[0].summary, HasSubstr("product by fma"));
  if (GetParam() % 3 == 0) {
    Genome packed;
    for (const Gene& gene : programs[0].genes) {
      if (gene.name.ends_with("_source")) packed[gene.name] = "packed";
    }
    programs[0] = Generate(task, FakeOpenClGpu(), packed).value();
    ASSERT_THAT(programs[0].summary, HasSubstr("packed"));
  }
  ExpectAgreement(example, task, proto::TARGET_OPENCL, programs);
}

TEST_P(Products, AgreeInTheDirectForm) {
  if (TestDevice(proto::TARGET_OPENCL) == nullptr) GTEST_SKIP() << "no OpenCL device";
  const Case& example = ProductCases()[GetParam()];
  const Task task = example.Parse();
  const proto::Device cpu = FakeCpu();
  const Generated guess = Generate(task, cpu, {}).value();
  const Genome other = {
      {"packing", guess.summary.find("packed") == std::string::npos ? "yes" : "no"}};
  std::vector<Generated> programs = {
      guess, GetParam() % 2 == 0 ? DirectProgram(task, FakeOpenClGpu())
                                 : Generate(task, cpu, Changed(guess, other)).value()};
  for (const Generated& program : programs) ASSERT_THAT(program.summary, HasSubstr("direct sums"));
  std::mt19937_64 random = RandomFor(example.name);
  for (int i = 0; i < Setting("LANDRACE_TEST_ROUNDS", 0); ++i)
    programs.push_back(RandomProgram(task, i % 2 == 0 ? cpu : FakeOpenClGpu(), random));
  ExpectAgreement(example, task, proto::TARGET_OPENCL, programs);
}

TEST_P(Products, AgreeOnCuda) {
  const proto::Device* card = TestDevice(proto::TARGET_CUDA);
  if (card == nullptr) GTEST_SKIP() << "no CUDA device";
  const Case& example = ProductCases()[GetParam()];
  const Task task = example.Parse();
  std::vector<Generated> programs = ProductPrograms(example, task, *card, 6);
  programs.push_back(DirectProgram(task, *card));
  ExpectAgreement(example, task, proto::TARGET_CUDA, programs);
}

TEST_P(Products, CompileWithoutADevice) {
  const Case& example = ProductCases()[GetParam()];
  const Task task = example.Parse();
  for (const int capability : {90, GetParam() % 2 == 0 ? 80 : 75}) {
    const proto::Device device = FakeCudaDevice(capability);
    std::mt19937_64 random = RandomFor(example.name);
    for (int i = 0; i < Setting("LANDRACE_TEST_ROUNDS", 1); ++i) {
      const bool direct = capability != 90 && GetParam() % 3 == 0;
      const Generated generated = i > 0    ? RandomProgram(task, device, random)
                                  : direct ? DirectProgram(task, device)
                                           : Generate(task, device, {}).value();
      const auto plan = ResolveKernel(AsKernel(generated, proto::TARGET_CUDA), task, device);
      ASSERT_TRUE(plan.ok()) << plan.status() << "\n" << generated.source;
      const absl::Status compiled = CompileForCuda(*plan, capability);
      if (absl::IsNotFound(compiled)) GTEST_SKIP() << compiled;
      EXPECT_TRUE(compiled.ok()) << generated.summary << "\n" << compiled;
    }
  }
}

INSTANTIATE_TEST_SUITE_P(Generator, Products, testing::Range<size_t>(0, ProductCases().size()),
                         [](const auto& each) { return ProductCases()[each.param].name; });

std::string ScheduleOf(const std::string& inputs, const std::string& compute, int capability = 90) {
  const Task task = Case{"product", inputs, compute}.Parse();
  return Generate(task, FakeCudaDevice(capability), {}).value().summary;
}

TEST(ProductDefaults, TermsKeepThePrecisionThatTheTaskNeeds) {
  const std::string singles = "a: 'f32[4096, 4096]', b: 'f32[4096, 4096]'";
  EXPECT_THAT(ScheduleOf(singles, "y = a @ b"), HasSubstr("wgmma in split_mixed"));
  EXPECT_THAT(ScheduleOf(singles, "y = a @ b", 80), HasSubstr("fma in f32"));
  EXPECT_THAT(ScheduleOf(singles, "y = matmul(a, b, allow_tf32=True)", 80),
              HasSubstr("mma in tf32"));
  EXPECT_THAT(ScheduleOf("a: 'bf16[4096, 4096]', b: 'bf16[4096, 4096]'", "y = linear(a, b)"),
              HasSubstr("in bf16, tiles of 128 copied rows x 256 copied columns"));
}

TEST(ProductDefaults, TermsKeepTheRangeOfTheirType) {
  const std::string mixed = "a: 'f32[512, 256]', b: 'f16[256, 256]', c: 'bf16[512, 256]'";
  EXPECT_THAT(ScheduleOf(mixed, "y = matmul(a, f32(b), allow_tf32=True)"), HasSubstr("in tf32"));
  EXPECT_THAT(ScheduleOf(mixed, "y = f16(f32(c) @ f32(b))"), HasSubstr("in tf32"));
  EXPECT_THAT(ScheduleOf(mixed, "y = f16(a @ f32(b))"), HasSubstr("in f16"));
}

TEST(ProductDefaults, ATransposedConvolutionGoesByStridePhase) {
  EXPECT_THAT(ScheduleOf("x: 'f32[8, 32, 64, 64]', w: 'f32[32, 16, 4, 4]'",
                         "y = conv_transpose2d(x, w, stride=2, padding=1)"),
              testing::AllOf(HasSubstr(" 64 packed columns"), HasSubstr("by stride phase")));
}

TEST(ProductDefaults, ShortReductionsStayInTheTile) {
  const std::string images = "x: 'f32[8, 32, 64, 64]', w: 'f32[32, 32, 3, 3]'";
  for (const char* compute : {"y = max_pool2d(relu(conv2d(x, w)), 2)", "y = amin(conv2d(x, w), 1)",
                              "y = max_pool2d(conv_transpose2d(x, w, stride=2, padding=1), 2)"}) {
    EXPECT_THAT(ScheduleOf(images, compute),
                testing::AllOf(HasSubstr("reduced in the tile"), testing::Not(HasSubstr(";"))))
        << compute;
  }
  // Overlapping windows would have results computed twice, and groups lie in different tiles.
  for (const char* compute : {"y = max_pool2d(conv2d(x, w), 3, stride=2)",
                              "y = amin(conv2d(x, w[:, :16], groups=2), 1)"}) {
    EXPECT_THAT(ScheduleOf(images, compute),
                testing::AllOf(HasSubstr("product by"), testing::Not(HasSubstr("reduced in"))))
        << compute;
  }
}

TEST(ProductDefaults, APoolingBeforeAProductLeavesItItsTiles) {
  EXPECT_THAT(ScheduleOf("x: 'f32[8, 32, 64, 64]', w: 'f32[32, 32, 1, 1]'",
                         "y = conv2d(max_pool2d(x, 2), w)"),
              HasSubstr("product by"));
}

TEST(ProductDefaults, FewTilesOfManyTermsAreSplit) {
  const Task task =
      Case{"long", "a: 'f32[256, 524288]', b: 'f32[524288, 256]'", "y = a @ b"}.Parse();
  const Generated generated = Generate(task, FakeCudaDevice(90), {}).value();
  EXPECT_THAT(generated.genome,
              testing::Contains(testing::Pair(testing::EndsWith("split_terms"), "32")));
}

TEST(ProductDefaults, ViewsOfAProductKeepItsTiles) {
  const std::string pair = "a: 'f32[4096, 4096]', b: 'f32[4096, 4096]'";
  for (const char* compute : {"y = triu(a @ b)", "g, u = chunk(a @ b, 2, -1); y = g * u"})
    EXPECT_THAT(ScheduleOf(pair, compute), HasSubstr("128 copied rows x 128 packed columns"));
}

TEST(ProductDefaults, AProductIsStoredWhereItsUsersWouldSpoilItsTiles) {
  const std::string inputs = "a: 'f32[4096, 4096]', b: 'f32[4096, 4096]', i: 'i64[4096, 4096]'";
  const std::string tiles = "128 copied rows x 128 packed columns";
  for (const char* compute :
       {"y = (a @ b).T.reshape(-1)", "y = gather(a @ b, 1, i)", "y = softmax(a, -1) + a @ b"})
    EXPECT_THAT(ScheduleOf(inputs, compute), HasSubstr(tiles)) << compute;
  EXPECT_THAT(ScheduleOf(inputs, "y = as_strided(a @ b, [4096], [4097])"),
              testing::Not(HasSubstr("product by")));

  const Task both = Case{"both", "a: 'f32[3600, 2000]', b: 'f32[2000, 3000]', c: 'f32[90]'",
                         "y = a @ b; z = y.reshape(2000, 60, 90) + c", "outputs: [y, z]"}
                        .Parse();
  EXPECT_THAT(Generate(both, FakeCudaDevice(90), {}).value().summary, HasSubstr(tiles));
}

TEST(ProductDefaults, ASquareProductAfterANormKeepsItsTiles) {
  const std::string pair = "a: 'f32[2048, 4096]', b: 'f32[4096, 4096]'";
  for (const char* compute : {"y = softmax(a, -1) @ b", "h = layer_norm(a, [4096]); y = h + h @ b"})
    EXPECT_THAT(ScheduleOf(pair, compute), HasSubstr("product by wgmma")) << compute;
}

TEST(ProductOperands, MayHaveLoopsOfTheirOwn) {
  if (TestDevice(proto::TARGET_OPENCL) == nullptr) GTEST_SKIP() << "no OpenCL device";
  const Case example{"pooled", "a: 'f32[1, 400, 200]', b: 'f32[16, 3]'",
                     "y = (max_pool1d(a, 100, 6)[0][:, :16] @ b)[::10]"};
  const Task task = example.Parse();
  ExpectAgreement(example, task, proto::TARGET_OPENCL,
                  {Generate(task, FakeOpenClGpu(), {}).value()});
}

TEST(ProductDefaults, ACpuKeepsItsSumsInRegistersAheadOfASoftmax) {
  const proto::Device cpu = FakeCpu();
  const Task task =
      Case{"cpu", "a: 'f32[60, 500]', b: 'f32[500, 64]'", "y = softmax(a @ b, -1)"}.Parse();
  EXPECT_THAT(
      Generate(task, cpu, {}).value().summary,
      testing::ContainsRegex("direct sums, 1 threads x 6 lines x 16 packed elements; y: fold"));
}

TEST(DirectForm, LeavesAReductionInItsStageToLoops) {
  if (TestDevice(proto::TARGET_OPENCL) == nullptr) GTEST_SKIP() << "no OpenCL device";
  const Case example{"fused", "x: 'f32[2, 3, 10, 14]', w: 'f32[5, 3, 3, 3]'",
                     "y = max_pool2d(conv2d(x, w), 2)"};
  const Task task = example.Parse();
  const Genome fused = Changed(Generate(task, FakeCpu(), {}).value(), {{"boundary", "fuse"}});
  const Generated generated = Generate(task, FakeCpu(), fused).value();
  ASSERT_THAT(generated.summary, testing::Not(HasSubstr(";")));
  ExpectAgreement(example, task, proto::TARGET_OPENCL, {generated});
}

// A stride's phases add a row and a tap that do not exist, and have no index.
TEST(ProductOperands, AnIndexIsReadOnlyForAPhaseThatExists) {
  for (const char* compute : {"y = conv_transpose2d(x, w[:, :, :3], stride=2) + t[rows]",
                              "y = conv_transpose2d(x, w[:, :, taps], stride=2)"}) {
    const Task task = Case{"phases",
                           "x: 'f32[2, 4, 7, 9]', w: 'f32[4, 5, 10, 3]', t: 'f32[10, 19]', rows: "
                           "'i64[15]', taps: 'i64[3]'",
                           compute}
                          .Parse();
    for (const Generated& program :
         {Generate(task, FakeCpu(), {}).value(), DirectProgram(task, FakeOpenClGpu())}) {
      ASSERT_THAT(program.summary, HasSubstr("by stride phase"));
      // A patch is fetched ahead of the test for what exists.
      EXPECT_THAT(
          program.source,
          testing::Not(HasSubstr(std::string_view(compute).ends_with("]") ? "t_held" : "w_held")));
    }
  }
}

TEST(ProductLoops, AShortLoopIsNotUnrolledAroundALongOne) {
  const Task task = Case{"deep", "a: 'f16[192, 16384]', b: 'f16[16384, 320]'", "y = a @ b"}.Parse();
  const auto source = [&](const std::string& boundary) {
    const Genome genome = {
        {"product6.split_terms", "32"}, {"product6.boundary", boundary}, {"sum7.reduce", "thread"}};
    return Generate(task, FakeCudaDevice(90), genome).value().source;
  };
  const auto unrolled = testing::ContainsRegex("#pragma unroll\n *for .int k. = 0; k. < 32;");
  EXPECT_THAT(source("store"), unrolled);
  EXPECT_THAT(source("fuse"), testing::AllOf(HasSubstr("k0 < 32;"), HasSubstr("k1 < 512;"),
                                             testing::Not(unrolled)));
}

TEST(ProductDefaults, WorkWithNoReuseIsNotTiled) {
  EXPECT_THAT(ScheduleOf("a: 'f32[4096, 4096]', v: 'f32[4096]'", "y = a @ v"), HasSubstr("fold"));
  EXPECT_THAT(
      ScheduleOf("x: 'f32[8, 32, 64, 64]', w: 'f32[32, 1, 3, 3]'", "y = conv2d(x, w, groups=32)"),
      HasSubstr("strips"));
}

}  // namespace
}  // namespace landrace
