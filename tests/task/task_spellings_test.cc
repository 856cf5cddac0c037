// Task files as people write them: each gives the task that was meant, or says what is ambiguous.

#include <gmock/gmock.h>

#include <cmath>

#include "task/task_proto.h"
#include "tests/task/small_tasks.h"

namespace landrace {
namespace {

using ::testing::ContainsRegex;
using TextPairs = std::vector<std::pair<std::string, std::string>>;

// The whole task, or the message.
std::string ReadingOf(const std::string& text) {
  const absl::StatusOr<Task> task = ParseTask(text, "t.yaml");
  return task.ok() ? ToProto(*task).DebugString() : std::string(task.status().message());
}

std::string OnRows(const std::string& compute) { return TaskText("x: f32[rows, cols]", compute); }

TEST(TaskSpellings, WhiteSpaceAndCommentsChangeNothing) {
  const std::string inputs = "inputs:\n  x:\n    type: f32[4]\n  w: f32[4]\n";
  const std::string compute = "compute: |\n  a = x + w\n  y = -a\n";
  const std::string meant = ToProto(MustParse(inputs + compute + "outputs: [y, a]")).DebugString();
  for (const char* other :
       {"compute: |\n\ta = x + w\n\ty = -a\n", "compute: |\n    a = x + w\n\ty = -a\n",
        "compute: |\n  a = (x +\n\t\t\tw)\n\t\n  y = -a\n",
        "compute: |\n        \n    a = x + w\n  y = -a\n",
        "compute: |- # a\n      # b\n  a = x + w\n# c\n\t# d\n  y = -a\n# e\n",
        "compute: |  \n  a = x + \\ \t\n    w\n  y = -a \n",
        "compute: |4\n    a = x + w\n    y = -a\n", "compute:\n- |\n\t\ta = x + w\n- y = -a\n",
        "compute: 'a = x + w # c\n\n  y = -a'\n",
        "compute:\u00a0|\n\u00a0\u00a0a = x\u00a0+ w\n  y = -a\n"}) {
    EXPECT_EQ(ReadingOf(inputs + other + "outputs: [y, a]"), meant) << other;
  }
  for (const char* other : {"inputs:\n\tx:\n\t\ttype: f32[4]\n\t# c\n\tw: f32[4]\n",
                            "inputs:\n  x: &v {type: f32[4]}\n  w: {<<: *v}\n"}) {
    EXPECT_EQ(ReadingOf(other + compute + "outputs: y, a"), meant) << other;
  }
}

TEST(TaskSpellings, MergedEntriesGiveWayToAMapsOwn) {
  const Task task = SmallTask(
      "w: &w {type: f16[2], range: [0, 1]}, x: {range: [1, 2], <<: [*w, {special: -Inf}]}",
      "y = x");
  EXPECT_EQ(task.inputs[1].type.ToString(), "f16[2]");
  EXPECT_EQ(task.inputs[1].range, std::pair(Scalar(1.0), Scalar(2.0)));
  EXPECT_EQ(task.inputs[1].special, Scalar(-double{INFINITY}));
}

TEST(TaskSpellings, OtherWordsInComputeGiveTheSameGraph) {
  for (const auto& [other, plain] :
       TextPairs{{"float16(x)", "f16(x)"},
                 {"FP16(x)", "f16(x)"},
                 {"torch.float16(x)", "f16(x)"},
                 {"x.to('float16')", "f16(x)"},
                 {"x.type(torch.half)", "f16(x)"},
                 {"x.reshape(6e1)", "x.reshape(60)"},
                 {"x[:, :0.5e1]", "x[:, :5]"},
                 {"max(x, 1e0)", "maximum(x, 1.0)"},
                 {"F.relu(x, inplace=False)", "relu(x)"},
                 {"torch.Tensor.sum(x, axis=0)", "sum(x, 0)"},
                 {"x.unfold(axis=1, size=2, step=1)", "x.unfold(1, 2, 1)"},
                 {"torch.linalg.norm(x, 1, dim=1)", "norm(x, 1, 1)"},
                 {"x.sum(-1).sum(0)", "x.sum(1, True).sum(0, True)"},
                 {"x / x.sum(-1, keepdim=False)[:, None]", "x / x.sum(1, False).unsqueeze(1)"}}) {
    EXPECT_EQ(ReadingOf(OnRows("y = " + other)),
              ToProto(MustParse(OnRows("y = " + plain))).DebugString());
  }
}

TEST(TaskSpellings, NamesOfAnyScriptReachKernelsInAscii) {
  constexpr std::string_view kText =
      "dims: {{{0}: {{range: [1, 9]}}}}\ninputs: {{{1}: f32[{0}, 2]}}\n"
      "compute: |\n  {2} = {1} * 2\n  {1} = -{2}\noutputs: [{2}]\nupdates: [{1}]";
  const std::string foreign = fmt::format(kText, "größe", "α", "输出");
  const std::string ascii = fmt::format(kText, "gru00f6u00dfe", "u03b1", "u8f93u51fa");
  EXPECT_EQ(ReadingOf(foreign), ToProto(MustParse(ascii)).DebugString());
  for (const char* dim : {"größe", "gru00f6u00dfe"}) {
    EXPECT_EQ(MustParse(foreign, {{dim, 5}}).inputs[0].type.ToString(), "f32[5, 2]");
  }
  EXPECT_THAT(ReadingOf(TaskText("α: f32[1], u03b1: f32[1]", "y = α")),
              ContainsRegex("^t.yaml:2: kernels would know both"));
}

TEST(TaskSpellings, AmbiguousComputeIsRefused) {
  for (const auto& [compute, cause] : TextPairs{
           {"y = x * (10^-6)", "for a power write"},
           {"y = x^2", "for a power write"},
           {"y = x \u2212 x", "U.2212. is no letter or operator"},
           {"y = x\u200b + x", "'<U.200B>'"},
           {"y = relu(x, inplace=True)", "assign the result"},
           {"y = torch.linalg.norm(x, 2, dim=(0, 1))", "a matrix norm"},
           {"y = x.mean(-1).mean(-1)", "what an earlier reduction kept"},
           {"y = softmax(2 * x.max(1).values, -1)", "what an earlier reduction kept"},
           {"y = x / x.sum(-1)[:, None]", "would give .6, 6, 10."},
           {"s = sqrt(x.var(-1) + 1); y = div(x, s.unsqueeze(-1))", "would give .6, 6, 10."}}) {
    EXPECT_THAT(ReadingOf(OnRows(compute)), ContainsRegex("^t.yaml:4: .*" + cause));
  }
}

TEST(TaskSpellings, AnAxisThatWasOneAlreadyIsNotTakenForAKeptOne) {
  const std::string text = OnRows("y = sum(x - mean(x, -1), -1) + x.sum(-1).sum(0)");
  for (const char* dim : {"rows", "cols"}) EXPECT_TRUE(ParseTask(text, "t.yaml", {{dim, 1}}).ok());
}

TEST(TaskSpellings, AmbiguousYamlAndSizesAreRefused) {
  for (const auto& [start, message] :
       TextPairs{{"dims: {n: 2^10}", "1: .*for a power write"},
                 {"dims: {m: 4, n: 3 * m^2}", "1: .*for a power write"},
                 {"dims: {n: 64^4}", "1: .*for a power write"},
                 {"dims: {n: 1.000}", "1: 1.000 is ambiguous; write 1 or 1_000"},
                 {"dims: {n: 16,384}", "1: '384' has no value; a comma ends an entry"},
                 {"dims: {n:4}", "1: 'n:4' needs a space after its colon"},
                 {"dims:\n  m:\n\tn: 4", "3: tabs and spaces are mixed"},
                 {"dims:\n\tn: 4\n\tn: 5", "3: the key 'n' is repeated"},
                 {"dims: {n: 8 & 7 == 0}", "1: '&' beside a comparison"},
                 {"dims: {n: 1 < 2 | 4}", "1: '.' beside a comparison"},
                 {"tolerance: 1%\ndims: {n: 4}", "1: a tolerance is a fraction"},
                 {"updates:\n  - a\n    - b", "3: this would be subtracted from the item above"},
                 {"compute:\n  y = x# c\n  y = -y", "2: .*this comment would hide the next"},
                 {"compute: 'y = x # c\n  + 1'", "1: .*this comment would hide the next"},
                 {"compute: 'y = x # c\\ny = -y'", "1: .*only in double quotes"},
                 {"```yaml", "1: this is a Markdown fence"},
                 {"dims: {n: 4}\n\ufeffcache: warm", "2: unknown key '<U.FEFF>cache'"},
                 {"compute: \"y = x # c\n  y = -y\"", "1: .*this comment would hide the next"}}) {
    EXPECT_THAT(ReadingOf(start + "\ninputs: {x: f32[n]}\noutputs: y"),
                ContainsRegex("^t.yaml:" + message));
  }
  EXPECT_EQ(SmallTask("x: f32[4 % 2 ^ 3 % 2, 5 ^ 0x2]", "y = x").inputs[0].type.ToString(),
            "f32[1, 7]");
  EXPECT_EQ(SmallTask("x: f32[(8 & 7) == 0, 1 < 2 & 3 < 4 & 5 < 6, 3 > 2 & !0]", "y = x")
                .inputs[0]
                .type.ToString(),
            "f32[1, 1, 1]");
  EXPECT_THAT(ReadingOf("{inputs: {x: f32[4]}, compute: \"y = x # c\n  y = -y\", outputs: y}"),
              ContainsRegex("this comment would hide the next"));
}

TEST(TaskSpellings, CommentsThatHideNoCodeAreTaken) {
  const std::string rest = "\ninputs: {x: f32[4]}\noutputs: y";
  for (const std::string compute :
       {"'y = x # a long remark\n  that was wrapped\n\n  y = -y'", "\"y = x # c\\ny = -y\"",
        "\n  - y = x\n  - y = (\n      - y)", "\n  - y = x # c\n  # y = 0\n  - y = -y# d"}) {
    EXPECT_EQ(ReadingOf("compute: " + compute + rest), ReadingOf("compute: y = x; y = -y" + rest));
  }
}

}  // namespace
}  // namespace landrace
