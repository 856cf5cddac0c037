// The Attend family. It has only CUDA forms, which are compiled everywhere and run on a card.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "task/kernels/kernel_file.h"
#include "tests/generator/agreement.h"
#include "tests/workers/device_testing.h"

namespace landrace {
namespace {

using testing::HasSubstr;
using testing::Not;

const std::vector<Case>& AttentionCases() {
  const std::string y = "outputs: [y]";
  // Tensor cores take the weights rounded to the values' type. That alone costs up to half of
  // these.
  constexpr double kBf16Weights = 1.7e-2;
  constexpr double kF16Weights = 1.7e-3;
  // clang-format off
  static const std::vector<Case> cases = {
      {"causal", "q: 'bf16[1, 2, 328, 128]', k: 'bf16[1, 2, 328, 128]', v: 'bf16[1, 2, 328, 128]'", "y = scaled_dot_product_attention(q, k, v, is_causal=True)", y, Inputs::kSigned, kBf16Weights},
      {"odd", "q: 'f32[2, 70, 20]', k: 'f32[2, 101, 20]', v: 'f32[2, 101, 9]'", "y = scaled_dot_product_attention(q, k, v)"},
      {"masked", "q: 'f16[2, 40, 80]', k: 'f16[2, 130, 80]', v: 'f16[2, 130, 80]', m: 'bool[40, 130]', r: 'bool[40, 1]'", "y = scaled_dot_product_attention(q, k, v, m & r)", y, Inputs::kSigned, kF16Weights},
      {"by_hand", "q: 'f32[2, 130, 32]', k: 'f32[130, 32]', v: 'f32[130, 24]', c: 'f32[130, 130]'", "s = tanh(matmul(q * 0.1, k.T, allow_tf32=True)) * 2 + c; y = relu(matmul(softmax(s, -1), v, allow_tf32=True)).transpose(0, 1)", y, Inputs::kSigned, 8e-3},
      {"block", "x: 'bf16[1, 72, 32]', w: 'bf16[96, 32]', o: 'bf16[32, 32]'", "q, k, v = chunk(bf16(linear(x, w) * 0.2).reshape(1, 72, 6, 16).transpose(1, 2), 3, 1); a = bf16(softmax(q @ k.transpose(2, 3) * 0.25, -1)) @ v; y = linear(bf16(a).transpose(1, 2).reshape(1, 72, 32), o)", y, Inputs::kSigned, 4e-2}};
  // clang-format on
  return cases;
}

using Attentions = testing::TestWithParam<size_t>;

TEST_P(Attentions, AgreeOnCuda) {
  const proto::Device* card = TestDevice(proto::TARGET_CUDA);
  if (card == nullptr) GTEST_SKIP() << "no CUDA device";
  const Case& example = AttentionCases()[GetParam()];
  const Task task = example.Parse();
  std::vector<Generated> programs = {Generate(task, *card, {}).value()};
  std::mt19937_64 random = RandomFor(example.name);
  for (int i = 0; i < 4 * Setting("LANDRACE_TEST_ROUNDS", 6); ++i)
    programs.push_back(RandomProgram(task, *card, random));
  ExpectAgreement(example, task, proto::TARGET_CUDA, programs);
}

TEST_P(Attentions, CompileWithoutADevice) {
  const Task task = AttentionCases()[GetParam()].Parse();
  const proto::Device device = FakeCudaDevice(GetParam() % 2 == 0 ? 90 : 80);
  const Generated generated = Generate(task, device, {}).value();
  EXPECT_THAT(generated.summary, HasSubstr("attention by"));
  const absl::Status compiled =
      CompileForCuda(ResolveKernel(AsKernel(generated, proto::TARGET_CUDA), task, device).value(),
                     device.compute_capability());
  if (absl::IsNotFound(compiled)) GTEST_SKIP() << compiled;
  EXPECT_TRUE(compiled.ok()) << generated.summary << "\n" << compiled;
}

INSTANTIATE_TEST_SUITE_P(Generator, Attentions, testing::Range<size_t>(0, AttentionCases().size()),
                         [](const auto& info) { return AttentionCases()[info.param].name; });

TEST(AttentionEngines, CanShareAFile) {
  const Task task = Case{"two", "q: 'bf16[32, 16]', k: 'bf16[32, 16]'",
                         "a = softmax(q @ k.T, -1) @ k; y = softmax(a @ k.T, -1) @ q"}
                        .Parse();
  const proto::Device device = FakeCudaDevice(90);
  const Generated generated = Generate(task, device, {{"y.engine", "mma"}}).value();
  EXPECT_THAT(generated.summary,
              testing::AllOf(HasSubstr("attention by wgmma"), HasSubstr("attention by mma")));
  const absl::Status compiled = CompileForCuda(
      ResolveKernel(AsKernel(generated, proto::TARGET_CUDA), task, device).value(), 90);
  if (absl::IsNotFound(compiled)) GTEST_SKIP() << compiled;
  EXPECT_TRUE(compiled.ok()) << compiled;
}

std::string AttentionSchedule(const std::string& compute,
                              const std::string& rest = "outputs: [y]") {
  const Case example{"attention", "q: 'bf16[256, 64]', k: 'bf16[256, 64]', v: 'bf16[256, 64]'",
                     compute, rest};
  return Generate(example.Parse(), FakeCudaDevice(90), {}).value().summary;
}

TEST(AttentionDefaults, ACausalOneIsOneStageThatSkipsHiddenKeys) {
  EXPECT_THAT(AttentionSchedule("y = scaled_dot_product_attention(q, k, v, is_causal=True)"),
              testing::AllOf(HasSubstr("attention by wgmma in bf16"),
                             HasSubstr("skipping hidden keys"), Not(HasSubstr(";"))));
  EXPECT_THAT(AttentionSchedule("y = scaled_dot_product_attention(q, k, v)"),
              Not(HasSubstr("skipping")));
}

TEST(AttentionDefaults, WhatOnlyLooksLikeOneKeepsItsScores) {
  for (const char* compute :
       {"y = softmax(q @ k.T, 0) @ v", "y = softmax(q @ k.T, -1).T @ v",
        "y = softmax(q @ k.T, -1)[:, :128] @ v[:128]", "y = (softmax(q @ k.T, -1) + 1) @ v",
        "s = q @ k.T; y = (exp(s - amax(s, -1)) / sum(exp(s), -1)) @ v",
        "s = q @ k.T; e = exp(s - amax(s, -1)); y = (e / sum(e, -1).T) @ v",
        "s = q @ k.T; y = softmax(s - amax(s, -1), -1) @ v",
        "s = q @ k.T; y = softmax(s - cumsum(sigmoid(s), -1), -1) @ v",
        "s = q @ k.T; y = softmax(s, -1) @ s[:, :64]"}) {
    EXPECT_THAT(AttentionSchedule(compute), Not(HasSubstr("attention"))) << compute;
  }
  EXPECT_THAT(AttentionSchedule("p = softmax(q @ k.T, -1); y = p @ v", "outputs: [y, p]"),
              Not(HasSubstr("attention")));
}

TEST(AttentionDefaults, TakeTf32OnlyIfBothProductsAllowIt) {
  const auto schedule = [](const std::string& first, const std::string& second) {
    const Case example{"mixed", "q: 'f32[256, 64]', k: 'f32[256, 64]', v: 'f32[256, 64]'",
                       "y = matmul(softmax(matmul(q, k.T, allow_tf32=" + first +
                           "), -1), v, allow_tf32=" + second + ")"};
    return Generate(example.Parse(), FakeCudaDevice(90), {}).value().summary;
  };
  EXPECT_THAT(schedule("True", "True"), HasSubstr("attention by wgmma in tf32"));
  EXPECT_THAT(schedule("False", "True"), HasSubstr("attention by wgmma in split_tf32"));
  EXPECT_THAT(schedule("True", "False"), HasSubstr("attention by wgmma in split_tf32"));
}

TEST(AttentionDefaults, KeepTheRoundingOfScoresThatAreAQuotient) {
  const Case example{"rounded", "q: 'bf16[256, 64]', k: 'bf16[256, 64]', v: 'bf16[256, 64]'",
                     "y = softmax(f16(q @ k.T / 3), -1) @ v"};
  const Generated generated = Generate(example.Parse(), FakeCudaDevice(90), {}).value();
  EXPECT_THAT(generated.summary, HasSubstr("attention by"));
  EXPECT_THAT(generated.source, HasSubstr("to_f16("));
}

}  // namespace
}  // namespace landrace
