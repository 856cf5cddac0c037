#include <gmock/gmock.h>

#include <algorithm>

#include "task/scalar_ops.h"
#include "tests/task/small_tasks.h"

namespace landrace {
namespace {

// The node as nested calls. A node that the task named stands for itself.
std::string Formula(const Task& task, NodeId id, bool top = true) {
  const Node& node = task.graph[id];
  if (node.as<Input>() != nullptr || (!top && !node.name.empty())) return node.name;
  if (const auto* constant = node.as<Constant>())
    return fmt::format("{}", ScalarAs<double>(constant->value));
  std::vector<std::string> operands;
  for (NodeId operand : node.operands) operands.push_back(Formula(task, operand, false));
  std::string head = node.as<Iota>() != nullptr ? "iota" : "contract";
  if (const auto* map = node.as<Map>()) head = OpName(map->op);
  if (const auto* reduce = node.as<Reduce>())
    head = fmt::format("{}*", CombinerName(reduce->combiner));
  if (const auto* view = node.as<View>()) {
    head = !view->gather_extents.empty() ? "gather" : view->mask.empty() ? "view" : "masked";
  }
  return fmt::format("{}({})", head, fmt::join(operands, ", "));
}

std::string FormulaOf(const std::string& compute) {
  const Task task = SmallTask("x: f32[rows, cols], t: i64[rows]", compute);
  return Formula(task, task.outputs[0].node);
}

TEST(Lowering, CompositionsHaveTheFormsThatTheGeneratorKnows) {
  const std::string parts = "m = amax(x, 1); e = exp(x - m); s = sum(e, 1); ";
  EXPECT_EQ(FormulaOf(parts + "y = softmax(x, 1)"), "div(e, view(s))");
  EXPECT_EQ(FormulaOf(parts + "y = log_softmax(x, 1)"), "sub(sub(x, view(m)), view(log(s)))");
  EXPECT_EQ(FormulaOf(parts + "y = logsumexp(x, 1)"),
            "where(equal(abs(m), inf), m, add(m, log(s)))");
  EXPECT_EQ(FormulaOf(parts + "y = cross_entropy(x, t, reduction='none')"),
            "view(where(not_equal(view(t), -100), add(sub(m, gather(x, view(t))), log(s)), 0))");
  EXPECT_EQ(FormulaOf("y = mean(x, 1)"), "div(sum*(x), 10)");
  EXPECT_EQ(FormulaOf("d = x - mean(x, 1); y = var(x, 1)"), "div(sum*(mul(d, d)), 9)");
  EXPECT_EQ(FormulaOf("y = max_pool1d(x, 3, 2, 1)"), "view(max*(masked(x)))");
  EXPECT_EQ(FormulaOf("y = avg_pool1d(x, 2)"), "view(div(sum*(view(x)), 2))");
  EXPECT_EQ(FormulaOf("y = adaptive_avg_pool1d(x, 2)"), "view(div(sum*(view(x)), 5))");
  EXPECT_EQ(FormulaOf("y = cat([x, -x])"), "where(masked(1), masked(x), masked(neg(x)))");
  EXPECT_EQ(FormulaOf("y = x @ x.T"), "view(contract(view(x), view(x)))");
}

TEST(Lowering, GraphIsInItsSimplestForm) {
  EXPECT_EQ(FormulaOf("y = x ** 2 * (cols // 4 + sqrt(16))"), "mul(mul(x, x), 6)");
  EXPECT_EQ(FormulaOf("y = -x.T.T.reshape(-1, 4).view(rows, cols)[:] * 1"), "neg(x)");
  EXPECT_EQ(SmallTask("x: f32[4]", "unused = sin(x); y = exp(x) + exp(x)").graph.size(), 3);
}

TEST(Lowering, OutputTakesTheWidestInputTypeOrItsLastCast) {
  const std::pair<const char*, const char*> cases[] = {{"b * b", "bf16"},
                                                       {"b * s", "f32"},
                                                       {"b * h", "f32"},
                                                       {"h * eps", "f16"},
                                                       {"b * (arange(4) / 3)", "bf16"},
                                                       {"b.float() * 2", "bf16"},
                                                       {"f32(b * 2)", "f32"},
                                                       {"bf16(s)[1:]", "bf16"},
                                                       {"bf16(s) * 2", "f32"},
                                                       {"cat([bf16(s), bf16(h)])", "bf16"},
                                                       {"(b.float() * s).to(b.dtype)", "bf16"},
                                                       {"where(s > 0, b, b)", "f32"},
                                                       {"b[argmax(s, 0)]", "bf16"},
                                                       {"i / 2", "f32"},
                                                       {"i * eps", "f32"},
                                                       {"i + 1", "i32"},
                                                       {"i + n", "i32"},
                                                       {"sum(i, 0)", "i64"},
                                                       {"argmax(b, 0)", "i64"},
                                                       {"b > 0", "bool"},
                                                       {"zeros_like(h)", "f16"}};
  for (const auto& [expression, dtype] : cases) {
    const Task task = SmallTask(
        "b: bf16[4], h: f16[4], s: f32[4], i: i32[4], eps: {type: f64, value: 1}, n: {type: i64, "
        "value: 2}",
        std::string("y = ") + expression);
    EXPECT_EQ(DTypeName(task.outputs[0].type.dtype), dtype) << expression;
    EXPECT_TRUE(std::none_of(task.graph.begin(), task.graph.end(), [](const Node& node) {
      return node.as<Input>() == nullptr && node.type.dtype == DType::kF64;
    })) << expression;
  }
}

TEST(Lowering, TaskWithAnF64TensorHasNoF32Intermediate) {
  const Task task = SmallTask("x: f64[4], s: f32[4]", "y = x + exp(s) * (arange(4) / 3)");
  for (const Node& node : task.graph) {
    EXPECT_TRUE(node.as<Input>() != nullptr || node.type.dtype != DType::kF32);
  }
}

TEST(Lowering, IndexInputGetsTheRangeOfItsNarrowestAxis) {
  const auto range = [](const std::string& ids, const std::string& compute) {
    return SmallTask("x: f32[rows, cols], ids: " + ids, compute).inputs[1].range;
  };
  const auto up_to = [](int64_t high) { return std::pair(Scalar(int64_t{0}), Scalar(high)); };
  EXPECT_EQ(range("i32[6]", "y = embedding(ids.long(), x)"), up_to(5));
  EXPECT_EQ(range("i64[6]", "y = cross_entropy(x, ids)"), up_to(9));
  EXPECT_EQ(range("i64[6]", "y = x[:, ids] + x[ids, :6]"), up_to(5));
  EXPECT_EQ(range("i64[6]", "y = one_hot(ids, 4)"), up_to(3));
  EXPECT_EQ(range("{type: i64, value: 2}", "y = x[ids]"), up_to(5));
  EXPECT_EQ(range("{type: i64[6], range: [0, 2]}", "y = x[ids]"), up_to(2));
  EXPECT_EQ(range("i64[6]", "y = x[ids % 6]"), std::nullopt);
}

TEST(Lowering, IgnoredLabelBecomesTheSpecialValue) {
  const Task task =
      SmallTask("x: f32[rows, cols], t: i64[rows]", "y = cross_entropy(x, t, ignore_index=-1)");
  EXPECT_EQ(task.inputs[1].special, Scalar(int64_t{-1}));
}

TEST(Lowering, ProductsMayUseTf32OnlyWhenAsked) {
  for (bool asked : {false, true}) {
    const Task task = MustParse(
        TaskText("x: f32[4]", "y = x @ x", asked ? "outputs: y\nprecision: tf32" : "outputs: y"));
    const NodeId product = task.graph[task.outputs[0].node].operands[0];
    EXPECT_EQ(std::get<Contract>(task.graph[product].kind).allow_tf32, asked);
  }
}

TEST(Lowering, AProductsOwnSettingOverridesThePrecision) {
  for (bool asked : {false, true}) {
    const Task task = MustParse(TaskText(
        "x: f32[4]", fmt::format("y = matmul(x, x, allow_tf32={})", asked ? "True" : "False"),
        asked ? "outputs: y" : "outputs: y\nprecision: tf32"));
    const NodeId product = task.graph[task.outputs[0].node].operands[0];
    EXPECT_EQ(std::get<Contract>(task.graph[product].kind).allow_tf32, asked);
  }
}

}  // namespace
}  // namespace landrace
