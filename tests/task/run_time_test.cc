// Run-time dims and strides, as task files and kernel files give them.
#include <gmock/gmock.h>

#include <numeric>

#include "task/formula.h"
#include "task/interpreter.h"
#include "task/kernels/kernel_file.h"
#include "task/task_proto.h"
#include "tests/fake_devices.h"
#include "tests/task/small_tasks.h"

namespace landrace {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::StartsWith;

std::string RangedText(const std::string& inputs, const std::string& compute,
                       const std::string& dims = "n: {range: [1, 100], tune_at: [4, 64]}") {
  return fmt::format("dims: {{{}}}\ninputs: {{{}}}\ncompute: |\n  {}\noutputs: [y]\n", dims, inputs,
                     compute);
}

std::vector<double> OnCountingMemory(const Task& task) {
  HostTensor memory{task.inputs[0].type};
  memory.reals.resize(memory.type.elements());
  std::iota(memory.reals.begin(), memory.reals.end(), 0);
  return Interpret(task, {memory})[0].reals;
}

TEST(Strides, SayWhereEachElementLies) {
  const auto read = [](const std::string& strides) {
    return OnCountingMemory(
        SmallTask("x: {type: 'f32[2, 1, 3]', strides: " + strides + "}", "y = x"));
  };
  EXPECT_THAT(read("[3, 99, 1]"), ElementsAre(0, 1, 2, 3, 4, 5));
  EXPECT_THAT(read("[1, 0, 2]"), ElementsAre(0, 2, 4, 1, 3, 5));
  EXPECT_THAT(read("[cols, 1, 2]"), ElementsAre(0, 2, 4, 10, 12, 14));
  EXPECT_THAT(read("[0, 0, 1]"), ElementsAre(0, 1, 2, 0, 1, 2));
  EXPECT_THAT(read("[1, 1, 1]"), ElementsAre(0, 1, 2, 1, 2, 3));
}

TEST(Strides, AnUpdateKeepsItsInputsLayout) {
  const std::string compute = "x = x * arange(3)";
  const Task task =
      MustParse(TaskText("x: {type: 'f32[2, 3]', strides: [1, 2]}", compute, "updates: [x]"));
  EXPECT_THAT(OnCountingMemory(task), ElementsAre(0, 0, 2, 3, 8, 10));
  EXPECT_THAT(FromProto(ToProto(task))->inputs[0].layout->strides, ElementsAre(1, 2));
  EXPECT_THAT(
      ParseTask(TaskText("x: {type: 'f32[2, 3]', strides: [4, 1]}", compute, "updates: [x]"),
                "t.yaml")
          .status()
          .ToString(),
      HasSubstr("t.yaml:5: 'x' cannot be updated, as its strides leave gaps"));
}

TEST(RunTimeDim, TasksDivideTheRangeAndAreCheckedAtOtherSizes) {
  const std::string text =
      RangedText("x: {type: 'f32[1, 5, n]', strides: [n, 1, 8]}, w: 'f32[5, 1]'",
                 "y = (x * w).transpose(1, 2)");
  std::vector<std::string> seen;
  const std::vector<Task> tasks = ParseTaskSizes(text, "t.yaml").value();
  for (const Task& task : tasks) {
    std::vector<int64_t> sizes;
    for (const proto::Task& other : task.run_time->other_sizes())
      sizes.push_back(other.dims(0).extent().size());
    seen.push_back(fmt::format("{} of {}: {} to {}; {}", task.name, task.run_time->family(),
                               task.run_time->low(), task.run_time->high(), fmt::join(sizes, " ")));
    EXPECT_EQ(task.inputs[0].run_time_axis, 2);
    EXPECT_EQ(task.inputs[1].run_time_axis, std::nullopt);
    EXPECT_EQ(task.outputs[0].run_time_axis, 1);
  }
  EXPECT_THAT(seen,
              ElementsAre("t-n4 of t: 1 to 16; 1 5 15 16", "t-n64 of t: 17 to 100; 17 41 99 100"));

  const Task one = MustParse(text, {{"n", 1}});
  EXPECT_EQ(one.name, "t");
  EXPECT_EQ(one.dims.at("n"), 1);
  EXPECT_EQ(one.run_time->high(), 100);
  EXPECT_EQ(one.inputs[0].layout->strides[2], 8);
}

TEST(RunTimeDim, WhatOneKernelCouldNotServeIsRefused) {
  const std::string rows = "x: 'f32[n, 8]'";
  const std::pair<std::string, std::string> cases[] = {
      {RangedText(rows, "m = sum(x, 0); y = x - m"),
       "'m' reduces or scans along the run-time dim 'n'"},
      {RangedText(rows, "y = cumsum(x, 0)"), "'y' reduces or scans along"},
      {RangedText(rows, "y = flip(x, [0])"), "'y' moves elements along"},
      {RangedText(rows, "y = pad(x, [0, 0, 1, 0])[:-1]"), "'y' moves elements along"},
      {RangedText(rows, "y = x - x[0]"), "'y' moves elements along"},
      {RangedText(rows, "y = x / n"), "'y' uses the size of"},
      {RangedText(rows, "y = (x @ x.T) @ x"), "has two axes that grow with"},
      {RangedText(rows, "y = x.T"), "must be the outermost axis of 'y'"},
      {RangedText(rows, "y = x.reshape(-1)"), "the shape of 'y' depends on"},
      {RangedText("x: 'f32[2, n]'", "y = x.T"), "must be the outermost axis of 'x'"},
      {RangedText("x: {type: 'f32[n, 8]', strides: [1, n]}", "y = x"),
       "the strides of 'x' cannot depend on"},
      {RangedText(rows, "y = x", "n: {range: [1, 9]}, m: 2 * n"), "the dim 'm' depends on"},
      {RangedText(rows, "y = x", "n: {range: [1, 9]}, m: {range: [1, 9]}"), "has 'n' already"},
      {RangedText(rows, "y = x", "n: {range: [0, 9]}"), "must rise from 1"},
      {RangedText(rows, "y = x", "n: {range: [1, 9], tune_at: [10]}"),
       "10 is outside the range of 'n'"},
      {RangedText(rows, "y = x", "n: {range: [1, 9], tune: [3]}"), "unknown key 'tune'"}};
  for (const auto& [text, cause] : cases) {
    EXPECT_THAT(std::string(ParseTaskSizes(text, "t.yaml").status().message()),
                AllOf(StartsWith("t.yaml:1: "), HasSubstr(cause)))
        << text;
  }
}

absl::StatusOr<proto::LaunchPlan> ResolveRanged(const std::string& launch,
                                                const std::string& more = "") {
  proto::Kernel kernel;
  kernel.set_target(proto::TARGET_CUDA);
  kernel.set_source(
      fmt::format("/* landrace\n{}\nlaunch: [{{kernel: k, {}}}]\n*/\n__global__ void k() {{ n; }}",
                  more, launch));
  return ResolveKernel(kernel, MustParse(RangedText("x: 'f32[n, 8]'", "y = x")), FakeHopper());
}

TEST(RunTimeDim, APlanKeepsItsFormulasAndDeclaresNoConstant) {
  const proto::LaunchPlan plan =
      ResolveRanged(
          "grid: [min(cdiv(n * 8, 2 * 16), 20), 3], block: [32], args: [y, part, i32(n / 2)]",
          "scratch: {part: 'f32[n + 1, 2]'}")
          .value();
  const proto::Launch& launch = plan.launches(0);
  EXPECT_EQ(launch.grid(0).size(), 16);
  EXPECT_EQ(EvaluateFormula(launch.grid(0).formula(), 5), 2);
  EXPECT_EQ(EvaluateFormula(launch.grid(0).formula(), 100), 20);
  EXPECT_EQ(ExtentText(launch.grid(0), "size", FormulaSyntax::kPython),
            "min((((size * 8) + 32 - 1) // 32), 20)");
  EXPECT_EQ(ExtentText(launch.grid(1), "size", FormulaSyntax::kCpp), "3");
  EXPECT_EQ(FormulaText(launch.args(2).literal().formula(), "size", FormulaSyntax::kCpp),
            "(size / 2)");
  EXPECT_EQ(EvaluateFormula(plan.scratch(0).type().shape(0).formula(), 7), 8);
  EXPECT_THAT(plan.translation_unit(), testing::Not(HasSubstr("n = ")));
}

TEST(RunTimeDim, AHeaderThatFixesItOrFailsSomewhereInTheRangeIsRefused) {
  const auto error = [](const std::string& launch, const std::string& more = "") {
    return ResolveRanged(launch, more).status().ToString();
  };
  EXPECT_THAT(error("grid: 1, block: n, args: [y]"), HasSubstr("'n' is known only at run time"));
  EXPECT_THAT(error("grid: n, block: 1, args: [y, f32(1 / n)]"),
              HasSubstr("known only at run time"));
  EXPECT_THAT(error("grid: n, block: 1, args: [y]", "require: [n % 4 == 0]"),
              HasSubstr("known only at run time"));
  EXPECT_THAT(error("grid: 'n > 4 ? n : 1', block: 1, args: [y]"),
              HasSubstr("'>' cannot take the run-time dim"));
  EXPECT_THAT(error("grid: n / 4, block: 1, args: [y]"), HasSubstr("grid.x reaches 0"));
  EXPECT_THAT(error("grid: [1, n * 1000], block: 1, args: [y]"),
              HasSubstr("grid.y reaches 100000"));
  EXPECT_THAT(error("grid: n, cluster: 2, block: 1, args: [y]"),
              HasSubstr("grid.x is 1, which is not a multiple"));
  EXPECT_THAT(error("grid: n, block: 1, args: [y, i32(n * 30000000)]"),
              HasSubstr("does not fit i32"));
}

}  // namespace
}  // namespace landrace
