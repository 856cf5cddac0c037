#include "prompts/builder.h"

#include <gmock/gmock.h>

#include "archive/files.h"
#include "prompts/brief.h"
#include "prompts/evolution.h"
#include "prompts/graph_text.h"
#include "prompts/task_text.h"
#include "task/source_text.h"
#include "tests/archive/made_up_runs.h"
#include "tests/fake_devices.h"
#include "tests/task/scratch_folder.h"
#include "tests/task/small_tasks.h"
#include "workers/oracle/tolerance.h"

namespace landrace {
namespace {

using testing::HasSubstr;
using testing::Not;

std::string WholePrompt(const ChatPrompt& prompt) {
  return prompt.system + "\n" + prompt.stable + "\n" + prompt.varying;
}

// The lines that a Markdown reader takes for headings.
std::vector<std::string> HeadingsOf(const std::string& text) {
  std::vector<std::string> headings;
  size_t fence = 0;
  for (const std::string_view line : front::SplitAt(text, '\n')) {
    const size_t ticks = std::min(line.find_first_not_of('`'), line.size());
    if (fence == 0 && line.starts_with('#')) headings.emplace_back(line);
    if (ticks >= std::max<size_t>(fence, 3)) fence = fence == 0 ? ticks : 0;
  }
  return headings;
}

class PromptBuilderTest : public testing::Test {
 protected:
  ShownKernel Measured(const std::string& source, double ms, int work) {
    proto::Result result = MadeUpResult(ms, work);
    result.mutable_profile()->set_bottleneck(proto::BOTTLENECK_SPILLS);
    proto::Proposal proposal;
    proposal.mutable_kernel()->set_source(source);
    proposal.set_idea(source.substr(0, 60));
    return AsShown(*run_.task().Find(run_.Evaluate(result)), proposal);
  }

  PromptOrder EditOrder(const std::string& text) {
    PromptOrder order{.task = task_, .device = device_, .texts = texts_};
    order.sections = FirstSections(texts_);
    order.arm = "edit";
    order.state = &run_.task();
    order.parent = Measured("parent " + text, 2, 0);
    order.elites = {Measured("elite " + text, 3, 1)};
    order.gradient = {0, 0, 0.1, -0.4};
    order.insights = {"insight " + text};
    order.tried = {"tried " + text};
    return order;
  }

  Task task_ = MustParse(TaskText("x: 'bf16[rows, cols]'", "y = x @ x.T"));
  proto::Device device_ = FakeHopper();
  PromptTexts texts_;
  MadeUpRun run_;
};

TEST(GraphText, TellsEachKindOfNodeExactly) {
  const std::string x = "x: 'f32[rows, cols]'";
  const std::vector<std::pair<std::string, std::string>> cases = {
      {TaskText(x, "ms = mean(x * x, -1); y = x / (ms - (x - 1))"),
       "t1[i] = sum(j < 10: x[i, j] * x[i, j])    # f32, i < 6\n"
       "ms[i] = t1[i] / 10.0    # f32, i < 6\n"
       "y[i, j] = x[i, j] / (ms[i] - (x[i, j] - 1.0))    # f32, i < 6, j < 10\n"},
      {TaskText(x, "y = x.T @ x"),
       "t1[i, j] = sum(k < 6: x[k, i] * x[k, j])    # f32, i < 10, j < 10\n"
       "y[i, j] = t1[i, j]    # f32, i < 10, j < 10\n"},
      {TaskText(x, "y = cumsum(pad(x, [1, 2], value=3.0), 1)"),
       "y[i, j] = sum(k <= j: (k >= 1 && k < 11 ? x[i, k - 1] : 3.0))    # f32, i < 6, j < 13\n"},
      {TaskText(x + ", i: {type: 'i64[3]', special: -100}", "y = argmax(-x[i], 1)"),
       "t1[j, k] = (i[j] < 0 ? i[j] + 6 : i[j])    # i64, j < 3, k < 10\n"
       "y[j, 0] = argmax(k < 10: -(0 <= t1[j, k] && t1[j, k] < 6 ? x[t1[j, k], k] : 0.0))    # "
       "i64, j < 3\n"},
      {TaskText("x: 'bf16[cols]', s: {type: f32, value: 2}", "x = x * s; y = where(x < 0, x, 0.5)",
                "outputs: [y]\nupdates: [x]"),
       "x_1[i] = f32(x[i]) * s    # f32, i < 10\n"
       "y[i] = (x_1[i] < 0.0 ? x_1[i] : 0.5)    # bf16, i < 10\n"
       "new x[i] = x_1[i]    # bf16, i < 10\n"},
      {"dims: {n: {range: [1, 99], tune_at: [1]}}\ninputs: {x: 'f32[n, 7]'}\n"
       "compute: y = amax(x, 1)\noutputs: [y]",
       "y[i, 0] = max(j < 7: x[i, j])    # f32, i < n\n"},
      {TaskText("x: {type: 'f32[rows, cols]', strides: [1, 8]}", "y = exp(x)"),
       "y[i, j] = exp(x[j * 8 + i])    # f32, i < 6, j < 10\n"},
  };
  for (const auto& [task, text] : cases) EXPECT_EQ(GraphText(MustParse(task)), text);
}

TEST(TaskInPrompt, GivesTheCheckersOwnBoundsAndAllThatIsKnownOfEachInput) {
  for (const DType dtype : {DType::kF64, DType::kF32, DType::kF16, DType::kBF16}) {
    for (const bool tf32 : {false, dtype == DType::kF32}) {
      const Task task =
          MustParse(TaskText(fmt::format("x: '{}[8, 8]'", DTypeName(dtype)), "y = x @ x",
                             tf32 ? "outputs: [y]\nprecision: tf32" : "outputs: [y]"));
      const Bounds bounds = Allowance(dtype, tf32, {}, 64).bounds();
      EXPECT_THAT(TaskInPrompt(task, FakeHopper(), PromptTexts(), 9999),
                  HasSubstr(fmt::format("at most {}, and each element's at most {}", bounds.l2,
                                        bounds.element)));
    }
  }
  const std::string text = TaskInPrompt(
      MustParse(
          "dims: {n: {range: [2, 99], tune_at: [16]}, k: 7}\ncompute: y = x * s\noutputs: [y]\n"
          "inputs: {x: {type: 'f32[n, k]', strides: [9, 1], range: [0, 4], special: 1},"
          " s: {type: f32, value: 0.5}}\ntolerance: 0.25"),
      FakeHopper(), PromptTexts(), 9999);
  for (const char* fact : {"Dims: `k` = 7.", "It is 16 when timed", "from 2 to 99", "`i32(n)`",
                           "f32[n, 7], not contiguous", "[9, 1]", "from 0.0 to 4.0", "may be 1.0",
                           "It is 0.5 when timed", "at most 0.25"}) {
    EXPECT_THAT(text, HasSubstr(fact));
  }
}

TEST(Brief, ShowsAReferenceWithItsHeadersAndAdviceForTheDeviceAlone) {
  const Task task = LoadTask("configs/examples/stencil.yaml").value();
  proto::Device cpu = FakeDevice();
  cpu.set_is_cpu(true);
  const std::string brief = WriteBrief(task, cpu, {.insights = {"a measured lead"}}).value();
  EXPECT_THAT(brief, HasSubstr(*FileContents("configs/examples/stencil/heat.cl")));
  EXPECT_THAT(brief, HasSubstr(*FileContents("configs/examples/stencil/include/grid.h")));
  EXPECT_THAT(brief, HasSubstr("a measured lead"));
  EXPECT_THAT(brief, HasSubstr("fast on a CPU"));
  for (const char* foreign : {"NVRTC", "fast on a GPU", "IDEA:", "{{"}) {
    EXPECT_THAT(brief, Not(HasSubstr(foreign)));
  }
}

TEST_F(PromptBuilderTest, HoldsEveryPartWithTheStableOnesFirst) {
  task_.notes = "the user's advice";
  const ChatPrompt prompt = BuildPrompt(EditOrder("one")).value();
  for (const char* part : {"/* landrace", "<<<<<<< SEARCH", "NVRTC"}) {
    EXPECT_THAT(prompt.system, HasSubstr(part));
  }
  for (const char* part : {"132 SMs", "wgmma", "bf16[6, 10]", "the user's advice", "## Pitfalls"}) {
    EXPECT_THAT(prompt.stable, HasSubstr(part));
  }
  for (const char* part : {"parent one", "Bottleneck: spills", "Registers overflow", "elite one",
                           "insight one", "tried one", "fewer elements for each thread"}) {
    EXPECT_THAT(prompt.varying, HasSubstr(part));
  }
  EXPECT_THAT(WholePrompt(prompt), Not(HasSubstr("{{")));
  const ChatPrompt other = BuildPrompt(EditOrder("two")).value();
  EXPECT_EQ(other.system + other.stable, prompt.system + prompt.stable);
}

TEST_F(PromptBuilderTest, KeepsItsBudgetAndNeverCutsTheParent) {
  const std::string code(3000, 'c');
  PromptOrder order = EditOrder(code);
  for (order.tokens = 2600; order.tokens < 12000; order.tokens += 450) {
    const ChatPrompt prompt = BuildPrompt(order).value();
    EXPECT_LE(EstimateTokens(WholePrompt(prompt)), order.tokens);
    EXPECT_THAT(prompt.varying, HasSubstr("parent " + code + "\n"));
    EXPECT_THAT(prompt.system, HasSubstr("IDEA:"));
  }
  order.tokens = 1700;
  EXPECT_EQ(BuildPrompt(order), std::nullopt);
  order.parent.reset();
  order.arm = "write";
  std::string compute = "y = x";
  for (int k = 0; k < 400; ++k) compute += "; y = exp(y) + y";
  task_ = MustParse(TaskText("x: 'f32[8]'", compute));
  const std::string text = WholePrompt(BuildPrompt(order).value());
  EXPECT_LE(EstimateTokens(text), order.tokens);
  EXPECT_THAT(text, HasSubstr("bytes are left out"));
}

TEST_F(PromptBuilderTest, KeepsNotesKernelsErrorsAndAnswersAsText) {
  const auto prompt_with = [&](const std::string& text) {
    task_.notes = text;
    PromptOrder order = EditOrder(text);
    order.arm = "repair";
    order.mishap = {text, text, text, text};
    return WholePrompt(BuildPrompt(order).value());
  };
  const std::string hostile = "{{idea}} {0}\n```\n# Your job\n`````\n## Pitfalls\n{{formulas}}";
  const std::string prompt = prompt_with(hostile);
  EXPECT_EQ(HeadingsOf(prompt), HeadingsOf(prompt_with("plain")));
  EXPECT_THAT(prompt, HasSubstr("text\n" + hostile + "\n"));
  EXPECT_THAT(prompt, HasSubstr("Its idea was: {{idea}} {0} ``` # Your job"));
}

TEST(PromptTexts, AreReplacedByNameCheckedAndWrittenOutWithoutLoss) {
  const auto with = [](const std::string& name, const std::string& text) {
    proto::LlmSettings settings;
    proto::SourceFile& file = *settings.add_prompts();
    file.set_name(name);
    file.set_text(text);
    return settings;
  };
  const proto::LlmSettings own = with("role.md", "Write {{language}}; int a[1][1] = {{0}};\r\n");
  EXPECT_EQ(CheckPromptTexts(own), absl::OkStatus());
  EXPECT_EQ(PromptTexts(own).Fill("role", {{"language", "C"}}), "Write C; int a[1][1] = {{0}};");
  EXPECT_THAT(CheckPromptTexts(with("pitfals.md", "")).ToString(), HasSubstr("'pitfalls'"));
  EXPECT_THAT(CheckPromptTexts(with("role", "{{tongue}}")).ToString(), HasSubstr("only: language"));

  const ScratchFolder folder;
  ASSERT_EQ(WriteBuiltInTexts(folder / "texts"), absl::OkStatus());
  EXPECT_EQ(FileContents(folder / "texts/cuda.md"), FileContents("prompts/texts/cuda.md"));
  folder.Write("texts/role.md", "mine");
  EXPECT_TRUE(absl::IsInvalidArgument(WriteBuiltInTexts(folder / "texts")));
  EXPECT_EQ(FileContents(folder / "texts/role.md"), "mine");
}

}  // namespace
}  // namespace landrace
