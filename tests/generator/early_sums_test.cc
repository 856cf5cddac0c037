#include "generator/early_sums.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cmath>

#include "task/interpreter.h"
#include "tests/generator/agreement.h"
#include "tests/workers/device_testing.h"

namespace landrace {
namespace {

constexpr const char* kLinearInputs =
    "x: 'f32[40, 12]', w: 'f32[60, 12]', c: 'f32[60]', r: 'f32[40, 1]'";
constexpr const char* kImageInputs = "x: 'f32[2, 4, 25, 26]', w: 'f32[4, 4, 3, 3]', c: 'f32[4]'";

std::optional<Task> Moved(const Task& task, const Genome& genome = {}) {
  GeneReader genes(genome);
  return WithEarlySums(task, genes);
}

int64_t Multiplications(const Task& task) {
  int64_t count = 0;
  for (const Node& node : task.graph) {
    if (node.as<Contract>()) count += task.graph[node.operands[0]].type.elements();
  }
  return count;
}

std::vector<double> ResultOf(const Task& task) {
  std::mt19937_64 random(1);
  std::vector<HostTensor> inputs;
  for (const TaskInput& input : task.inputs) {
    inputs.push_back({input.type, std::vector<double>(input.type.elements())});
    for (double& real : inputs.back().reals) real = std::normal_distribution<double>()(random);
  }
  return Interpret(task, inputs)[0].reals;
}

const std::vector<Case>& LinearCases() {
  static const std::vector<Case> cases = {
      {"columns", kLinearInputs, "y = sum(linear(x, w, c) / 2, 1) * 1.5"},
      {"rows", kLinearInputs, "y = mean(c - linear(x, w) * c, 0)"},
      {"both", kLinearInputs, "y = sum(-linear(x, w, c) + 3, [0, 1])"},
      {"scaled_rows", kLinearInputs, "y = sum(linear(x, w) / (abs(r) + 1), 1)"},
      {"twice", kLinearInputs, "p = linear(x, w); y = sum(p * 0.5 + p, 1)"},
      {"padded", kLinearInputs, "y = sum(pad(linear(x, w, c) / 3, [1, 2, 2, 1]), 1)"},
      {"windows", kLinearInputs, "y = avg_pool1d(linear(x, w, c).unsqueeze(1), 15, padding=4)"},
      {"slice", kLinearInputs, "y = sum(linear(x, w)[:, 3:50:2], 1)"},
      {"global", kImageInputs, "y = mean(conv2d(x, w, c, padding=1), [2, 3])"},
      {"groups", kImageInputs, "y = mean(conv2d(x, w[:, :2], c, stride=[1, 2], groups=2), [2, 3])"},
      {"transposed", kImageInputs, "y = mean(conv_transpose2d(x, w, c, stride=2, padding=1), 2)"},
      {"pooled", kImageInputs, "y = avg_pool2d(conv2d(x, w, c), 8, padding=2)"},
      {"in_turn", kImageInputs, "y = sum(mean(conv2d(x, w, c, dilation=2), 3) * 2, 2)"}};
  return cases;
}

TEST(EarlySums, KeepTheValueAndSaveMultiplications) {
  for (const Case& example : LinearCases()) {
    SCOPED_TRACE(example.name);
    const Task task = example.Parse();
    const std::optional<Task> moved = Moved(task);
    EXPECT_TRUE(moved);
    if (!moved) continue;
    EXPECT_LT(8 * Multiplications(*moved), Multiplications(task));
    const std::vector<double> expected = ResultOf(task);
    const std::vector<double> got = ResultOf(*moved);
    ASSERT_EQ(got.size(), expected.size());
    for (size_t i = 0; i < got.size(); ++i) ASSERT_NEAR(got[i], expected[i], 1e-9) << i;
  }
}

TEST(EarlySums, StayWhereTheyAreNotLinearOrSaveNothing) {
  for (const char* compute :
       {"y = sum(relu(linear(x, w)), 1)", "y = sum(1 / linear(x, w), 1)",
        "p = linear(x, w); y = sum(p * p, 1)", "y = amax(linear(x, w), 1)",
        "y = sum(f16(linear(x, w)), 1)", "p = linear(x, w); y = p - mean(p, 1, keepdim=True)",
        "y = sum(pad(linear(x, w) / r, [0, 0, 1, 1]), 1)",
        "y = sum(pad(linear(x, w), [1, 1], value=2), 1)"}) {
    EXPECT_FALSE(Moved(Case{"kept", kLinearInputs, compute}.Parse())) << compute;
  }
}

TEST(EarlySums, AreAGene) {
  const Task task = Case{"gene", kLinearInputs, "y = sum(linear(x, w), 1, keepdim=True)"}.Parse();
  EXPECT_TRUE(Moved(task, {{"y.sum", "early"}}));
  EXPECT_FALSE(Moved(task, {{"y.sum", "late"}}));
}

// The sum of an image passes 65,504 long before its mean does.
TEST(EarlySums, AreNeverRoundedToF16) {
  const Task task = Case{"wide", "x: 'f16[16, 16, 512, 512]', w: 'f16[64, 16, 3, 3]'",
                         "y = mean(conv2d(x, w), [2, 3])"}
                        .Parse();
  EXPECT_THAT(Generate(task, FakeCudaDevice(90), {{"y.terms", "f16"}}).value().summary,
              testing::HasSubstr("y: product by wgmma in tf32"));
}

TEST(EarlySums, GiveKernelsThatAgree) {
  for (const proto::Target target : {proto::TARGET_CUDA, proto::TARGET_OPENCL}) {
    const proto::Device* device = TestDevice(target);
    if (device == nullptr) continue;
    for (size_t i = 0; i < LinearCases().size(); i += device->is_cpu() ? 11 : 1) {
      const Task task = LinearCases()[i].Parse();
      ExpectAgreement(LinearCases()[i], task, target,
                      {Generate(task, device->is_cpu() ? FakeOpenClGpu() : *device, {}).value()});
    }
  }
}

}  // namespace
}  // namespace landrace
