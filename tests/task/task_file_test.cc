#include "task/files/task_file.h"

#include <gmock/gmock.h>

#include <cmath>
#include <random>

#include "task/roofline.h"
#include "task/task_proto.h"
#include "tests/task/small_tasks.h"

namespace landrace {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::StartsWith;

std::string TaskError(const std::string& text, const DimOverrides& overrides = {}) {
  const absl::Status status = ParseTask(text, "t.yaml", overrides).status();
  EXPECT_EQ(status.code(), absl::StatusCode::kInvalidArgument) << text.substr(0, 300) << status;
  return std::string(status.message());
}

std::string Repeated(const std::string& text, int count) {
  std::string result;
  for (int i = 0; i < count; ++i) result += text;
  return result;
}

TEST(TaskFile, ReadsEveryKey) {
  const Task task = MustParse(kRichTask);
  EXPECT_EQ(task.name, "rich task, größe");
  EXPECT_EQ(task.dims, (DimOverrides{{"rows", 6}, {"cols", 13}}));
  ASSERT_EQ(task.inputs.size(), 4);
  EXPECT_EQ(task.inputs[0].type.ToString(), "bf16[6, 13]");
  EXPECT_EQ(task.inputs[1].range, std::pair(Scalar(-2.0), Scalar(2.5)));
  EXPECT_EQ(task.inputs[1].special, Scalar(-double{INFINITY}));
  EXPECT_EQ(task.inputs[2].range, std::pair(Scalar(int64_t{0}), Scalar(int64_t{12})));
  EXPECT_EQ(task.inputs[2].special, Scalar(int64_t{-100}));
  EXPECT_EQ(task.inputs[3].value, Scalar(1e-5));
  ASSERT_EQ(task.outputs.size(), 3);
  EXPECT_EQ(task.outputs[1].type.ToString(), "bf16[1, 59]");
  EXPECT_EQ(task.outputs[2].name, "residual");
  EXPECT_EQ(task.outputs[2].updates, 1);
  EXPECT_EQ(task.tolerance.l2, 1e-3);
  EXPECT_EQ(task.tolerance.element, std::nullopt);
  EXPECT_TRUE(task.warm_cache);
  EXPECT_EQ(task.notes, "- [keep, f(a, b)]: as it is\n");
}

TEST(TaskFile, EveryShippedTaskLoads) {
  int count = 0;
  for (const auto& entry : std::filesystem::directory_iterator("configs/tasks")) {
    if (entry.path().extension() != ".yaml") continue;
    EXPECT_EQ(LoadTask(entry.path()).status(), absl::OkStatus());
    ++count;
  }
  EXPECT_GT(count, 0);
}

TEST(TaskFile, OverrideReachesLaterDims) {
  const Task task = MustParse(
      "dims: {n: 4, m: n * 2}\ninputs: {x: f32[m]}\ncompute: y = -x\noutputs: y", {{"n", 50}});
  EXPECT_EQ(task.outputs[0].type.ToString(), "f32[100]");
  EXPECT_EQ(task.name, "t");
  EXPECT_EQ(TaskError(kRichTask, {{"row", 1}}),
            "t.yaml:3: --set: unknown dim 'row'; did you mean 'rows'?");
}

TEST(TaskFile, SizesFollowC) {
  const std::pair<const char*, int64_t> cases[] = {{"1 + 2 * 3", 7},
                                                   {"-7 / 2", -3},
                                                   {"-7 % 2", -1},
                                                   {"-7 // 2", -4},
                                                   {"1 << 2 + 1", 8},
                                                   {"cdiv(7, 2)", 4},
                                                   {"min(5, 3, 4) + max(1, 2)", 5},
                                                   {"4_096", 4096},
                                                   {"1e3", 1000},
                                                   {"0x1e+2", 32},
                                                   {"2 ** 10", 1024},
                                                   {"!0 + ~0", 0},
                                                   {"6 & 3 | 8 ^ 1", 11},
                                                   {"1 < 2 ? 10 : 20", 10},
                                                   {"0 && 1 / 0", 0},
                                                   {"2 >= 2 || 1 % 0", 1},
                                                   {"3 != 3", 0}};
  for (const auto& [text, value] : cases) {
    for (const char* form : {"dims: {{n: {}, m: 1}}", "dims:\n  n: {}  # why"}) {
      const std::string dims = fmt::format(fmt::runtime(form), text);
      EXPECT_EQ(MustParse(dims + "\ninputs: {x: f32[1]}\ncompute: y = x\noutputs: y").dims.at("n"),
                value)
          << dims;
    }
  }
}

TEST(TaskFile, SpellingsGiveTheSameTask) {
  const auto bytes = [](const std::string& text) { return ToProto(MustParse(text)).DebugString(); };
  EXPECT_EQ(
      bytes(
          "\xef\xbb\xbf# é\r\n---\r\ndims: {rows: 6e0, cols: 1_0}  \r\n"
          "inputs:\r\n  x: &t {type: FP32[rows, cdiv(cols, 1)]}\r\n  'w': torch.float32[ cols ]\r\n"
          "compute: |\r\n\r\n  # note\r\n  y =\ttorch.nn.functional.relu(\r\n"
          "      x.sum(axis=-1, keepdims=True) * F.silu(w),\r\n  )\r\noutputs:\r\n- y\r\n"),
      bytes(
          TaskText("x: \"f32[rows, cols]\", w: \"f32[cols]\"", "y = relu(sum(x, -1) * silu(w))")));
}

TEST(TaskFile, MistakeInComputeGivesItsLineAndCause) {
  const std::pair<const char*, const char*> cases[] = {
      {"y = rsqr(x)", "4: unknown function 'rsqr'; did you mean 'rsqrt'?"},
      {"total = x\n\n  y = (1 +\n    totl)", "7: unknown name 'totl'; did you mean 'total'?"},
      {"y = sum(x)", "4: sum(): a reduction needs an axis"},
      {"y = sum(x, 2)", "4: sum(): axis 2 is out of range"},
      {"y = sum(x, 0, 1)", "4: sum(): 'keepdim': expected True or False"},
      {"y = sum(x, [1, -1])", "4: sum(): 'dim' lists axis 1 twice"},
      {"y = sum(x, 0, kepdim=True)",
       "4: sum(): unknown argument 'kepdim'; did you mean 'keepdim'?"},
      {"y = sum(x, 0, axis=1)", "4: sum(): 'dim' is given twice"},
      {"y = exp(x, x)", "4: exp(): it takes at most 1 positional argument"},
      {"y = gelu(x, 'tan')", "4: gelu(): unknown approximate 'tan'; did you mean 'tanh'?"},
      {"y = x + x.T", "4: the shapes [6, 10] and [10, 6] do not broadcast"},
      {"y = x @ x", "4: the shapes [6, 10] and [6, 10] do not make a matrix product"},
      {"y = x.reshape(7, -1)", "4: reshape(): f32[6, 10] has 60 elements"},
      {"y = x[:, :cols / 2]", "4: expected an integer, but found 5.0; divide integers with //"},
      {"y = x[6]", "4: the index 6 is out of range"},
      {"y = x[3:3]", "4: the slice of an axis of size 6 is empty"},
      {"y = x[x > 0]", "4: a bool index"},
      {"y = x & x", "4: 'and' does not take f32"},
      {"y = where(x, x, 0)", "4: where(): a condition must be bool"},
      {"y = x > 0 and x < 1", "4: expected True or False, but found bool[6, 10]; on tensors use &"},
      {"y = x * (1 / 0)", "4: division by zero"},
      {"y = x * 10 ** 30", "4: this integer overflows 64 bits"},
      {"y = F.unfold(x, 1, 1, 1)", "4: this version supports only the method"},
      {"y = dropout(x)", "4: dropout(): a random result cannot be checked"},
      {"y = layer_norm(x, x[0])", "4: layer_norm(): the second argument is the shape"},
      {"a, y = chunk(x, 3)", "4: cannot unpack a list of 3 into 2 names"},
      {"y = exp(x\n  z = 1", "4: a '(' is never closed"},
      {"y = x x", "4: expected an operator or the end of the line, but found 'x'"},
      {"y = x +\n  z = 1", "4: expected a value, but found the end of the line"},
      {"import torch", "4: expected '=' after 'import'"},
      {"y = größe", "4: unknown name 'größe'"},
      {"y = 1.2.3x", "4: '.3x' is not a number"},
      {"yy = x", "5: compute never assigns it: unknown output 'y'; did you mean 'yy'?"}};
  for (const auto& [compute, message] : cases) {
    EXPECT_THAT(TaskError(TaskText("x: f32[rows, cols]", compute)),
                StartsWith(std::string("t.yaml:") + message));
  }
}

TEST(TaskFile, MistakeInAnInputGivesItsLineAndCause) {
  const std::pair<const char*, const char*> cases[] = {
      {"x: f33[rows]", "unknown type 'f33'; did you mean 'f32'?"},
      {"x: f32[rosw]", "unknown name 'rosw'; did you mean 'rows'?"},
      {"x: f32[rows - 6]", "axis 0 of 'f32[rows - 6]' has size 0"},
      {"x: f32[1.5]", "1.5 is not an integer"},
      {"x: f32[1 << 62 << 2]", "overflows 64 bits"},
      {"x: f32[1 << 32, 1 << 32]", "is too large"},
      {"x: f32[1 < rows < 9]", "a chain of comparisons is ambiguous"},
      {"x: f32", "'x' needs a shape"},
      {"x: f32[1], x: f32[2]", "the key 'x' is repeated"},
      {"rows: f32[1]", "'rows' is both a dim and an input"},
      {"2x: f32[1]", "the input name '2x' must be"},
      {"x: {type: f32[2], rnge: [0, 1]}", "unknown key 'rnge'; did you mean 'range'?"},
      {"x: {type: f32[2], range: [1, 0]}", "with the low end first"},
      {"x: {type: f32[2], value: 1}", "only a scalar has a value"},
      {"x: {type: i32, value: 1 << 31}", "2147483648 does not fit i32"},
      {"x: {type: f32[2], file: a.npy}", "'a.npy': cannot read the file"},
      {"x: {type: f32[2], strides: [1, 1]}", "so it needs 1 strides, but has 2"},
      {"x: {type: f32[2], strides: [-1]}", "the stride -1 is negative"},
      {"x: {type: f32[2], strides: [1 << 62]}", "span more than the limit"}};
  for (const auto& [inputs, message] : cases) {
    EXPECT_THAT(TaskError(TaskText(inputs, "y = x")),
                AllOf(StartsWith("t.yaml:2: "), HasSubstr(message)));
  }
}

TEST(TaskFile, MistakeInAnotherKeyGivesItsLineAndCause) {
  const std::pair<const char*, const char*> cases[] = {
      {"output: [y]", "unknown key 'output'; did you mean 'outputs'?"},
      {"outputs: []", "a task needs 'outputs'"},
      {"outputs: [y, y]", "'y' is listed twice"},
      {"outputs: [x]", "'x' is an input; to change it in place"},
      {"outputs: {y: bf16}", "but compute gives f32[6, 1]; to convert it, end with y = bf16(y)"},
      {"outputs: {y: f32[rows]}", "reductions keep their axes"},
      {"updates: [x]", "compute never assigns 'x'"},
      {"updates: [y]", "unknown input 'y'"},
      {"precision: tf23", "did you mean 'tf32'?"},
      {"cache: hot", "expected one of: cold, warm"},
      {"tolerance: {rtol: 0.1}", "unknown key 'rtol'"},
      {"tolerance: -1", "a tolerance is relative"},
      {"format: 2", "this version does not support format '2'"},
      {"include: [a]\noutputs: y", "cannot include 'a': No such file"},
      {"options: [a]\noutputs: y", "unknown option 'a'"},
      {"start: [a]\noutputs: y", "a: a kernel file's name must end in .cu"},
      {"dims: {}", "the key 'dims' is repeated; it is also on line 1"},
      {"outputs: [y", "this '[' is never closed"},
      {"\toutputs: [y]", "is indented as a line of compute"},
      {"notes: \xff", "not UTF-8"},
      {"--- {a: 1}", "a second YAML document"}};
  for (const auto& [rest, message] : cases) {
    EXPECT_THAT(TaskError(TaskText("x: f32[rows, cols]", "y = sum(x, 1)", rest)),
                AllOf(StartsWith("t.yaml:5: "), HasSubstr(message)));
  }
  EXPECT_THAT(TaskError("inputs: {x: f32[1]}\ncompute: >\n  y = x # c\n  y = -y"),
              HasSubstr("write 'compute: |'"));
  EXPECT_THAT(TaskError(TaskText("x: f32[4]", "x = sum(x, 0)", "updates: [x]")),
              StartsWith("t.yaml:4: 'x' is f32[4], and cannot be updated with f32[1]"));
  EXPECT_THAT(TaskError(""), HasSubstr("the file is empty"));
}

TEST(TaskFile, UnreadableFileIsBadInput) {
  for (const char* path : {"no such file.yaml", "configs"}) {
    const absl::Status status = LoadTask(path).status();
    EXPECT_EQ(status.code(), absl::StatusCode::kInvalidArgument);
    EXPECT_THAT(std::string(status.message()),
                StartsWith(std::string(path) + ": cannot read the file"));
  }
}

TEST(TaskFile, RunawayInputIsRefused) {
  for (const std::string& compute :
       {"y = " + Repeated("(", 50'000) + "x" + Repeated(")", 50'000),
        "y = " + Repeated("-", 50'000) + "x", "y = " + Repeated("not ", 50'000) + "x",
        "y = " + Repeated("x ** ", 50'000) + "x"}) {
    EXPECT_THAT(TaskError(TaskText("x: f32[2]", compute)), HasSubstr("nested too deeply"));
  }
  EXPECT_THAT(TaskError(TaskText("x: f32[2]", "y = x" + Repeated(" + x", 11'000))),
              HasSubstr("more than 10000 operations"));
  EXPECT_THAT(TaskError(TaskText("x: f32[2]", "a = 1" + Repeated("; a = a, a", 60))),
              HasSubstr("a list holds fewer"));
  EXPECT_THAT(TaskError(TaskText("x: f32[2]", "y = x.expand(1 << 40, 1 << 40, 2)")),
              HasSubstr("not a possible shape"));
  EXPECT_THAT(TaskError("notes: " + Repeated("[", 50'000)), HasSubstr("nested too deeply"));
  EXPECT_THAT(TaskError(Repeated("- ", 50'000)), HasSubstr("nested too deeply"));
  EXPECT_THAT(TaskError(Repeated("#", 3 << 20)), HasSubstr("over 2 MiB"));
  EXPECT_THAT(TaskError("notes: &a [*a]"), HasSubstr("an alias cannot refer to what contains it"));
  std::string aliases = "a0: &a0 [x, x]\n";
  for (int i = 1; i < 28; ++i) aliases += fmt::format("a{0}: &a{0} [*a{1}, *a{1}]\n", i, i - 1);
  EXPECT_THAT(TaskError(aliases), HasSubstr("once its aliases are expanded"));
}

TEST(TaskFile, DamagedTextLoadsOrIsBadInput) {
  const std::vector<std::string> pieces = {"[", "]",  "(",  ")", "{",     "}",    ",",  ":",   ": ",
                                           "'", "\"", "\n", " ", "-",     "?",    "!",  "&a ", "*a",
                                           "#", "|",  "0",  "9", "1<<52", "None", ".T", "[0]"};
  std::mt19937 random(1);
  int loaded = 0;
  for (int round = 0; round < 4000; ++round) {
    std::string text = kRichTask;
    for (size_t edits = 1 + random() % 2; edits > 0; --edits) {
      const size_t at = random() % text.size();
      const size_t length = random() % 3;
      text.replace(at, length, pieces[random() % pieces.size()]);
    }
    const absl::StatusOr<Task> task = ParseTask(text, "t.yaml");
    if (task.ok()) {
      ++loaded;
      ASSERT_GT(CompulsoryCost(*task).written_bytes, 0) << text;
    } else {
      ASSERT_EQ(task.status().code(), absl::StatusCode::kInvalidArgument) << text << task.status();
      ASSERT_THAT(std::string(task.status().message()),
                  ::testing::ContainsRegex("^t.yaml:[0-9]+: "))
          << text;
    }
  }
  EXPECT_GT(loaded, 50);
}

}  // namespace
}  // namespace landrace
