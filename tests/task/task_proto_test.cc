#include "task/task_proto.h"

#include <gmock/gmock.h>

#include <functional>
#include <set>

#include "tests/task/small_tasks.h"

namespace landrace {
namespace {

TEST(TaskProto, RoundTripKeepsEverything) {
  const Task task = MustParse(kRichTask);
  proto::Task wire;
  ASSERT_TRUE(wire.ParseFromString(ToProto(task).SerializeAsString()));
  const absl::StatusOr<Task> back = FromProto(wire);
  ASSERT_EQ(back.status(), absl::OkStatus());
  EXPECT_EQ(ToProto(*back).DebugString(), wire.DebugString());
  EXPECT_EQ(std::tie(back->name, back->dims, back->notes, back->warm_cache, back->tolerance.l2),
            std::tie(task.name, task.dims, task.notes, task.warm_cache, task.tolerance.l2));
  for (size_t k = 0; k < task.inputs.size(); ++k) {
    const TaskInput& a = task.inputs[k];
    const TaskInput& b = back->inputs.at(k);
    EXPECT_EQ(std::tie(a.name, a.type, a.value, a.range, a.special),
              std::tie(b.name, b.type, b.value, b.range, b.special));
  }
  EXPECT_EQ(back->outputs.at(2).updates, 1);
  std::set<size_t> kinds;
  for (const Node& node : back->graph) {
    kinds.insert(node.kind.index());
    EXPECT_TRUE(node.as<Contract>() == nullptr || node.as<Contract>()->allow_tf32);
  }
  EXPECT_EQ(kinds.size(), std::variant_size_v<decltype(Node::kind)>);
}

TEST(TaskProto, BrokenRuleIsNamed) {
  // Nodes: x, the slice, exp, the sum.
  const proto::Task good = ToProto(SmallTask("x: f32[rows, cols]", "y = sum(exp(x[:, 1:]), 1)"));
  const auto node = [](proto::Task& t, int id) { return t.mutable_graph(id); };
  const auto column = [&](proto::Task& t) { return node(t, 1)->mutable_view()->mutable_index(1); };
  const std::pair<std::function<void(proto::Task&)>, const char*> cases[] = {
      {[&](auto& t) { node(t, 2)->set_operands(0, 3); }, "not an earlier node"},
      {[&](auto& t) { node(t, 2)->add_operands(0); }, "wrong number of operands"},
      {[&](auto& t) { node(t, 2)->mutable_map()->set_op("cbrt"); }, "does not know the operation"},
      {[&](auto& t) { node(t, 2)->mutable_map()->set_op("not"); }, "does not take this type"},
      {[&](auto& t) { node(t, 2)->clear_kind(); }, "kind of node"},
      {[&](auto& t) { node(t, 2)->set_name("a*/b"); }, "not an identifier"},
      {[&](auto& t) { node(t, 2)->mutable_type()->set_dtype(proto::DTYPE_F64); },
       "does not follow"},
      {[&](auto& t) { node(t, 2)->mutable_type()->set_dtype(proto::DTYPE_UNSPECIFIED); },
       "malformed"},
      {[&](auto& t) { node(t, 3)->mutable_reduce()->set_axes(0, 2); }, "out of order or range"},
      {[&](auto& t) { node(t, 0)->mutable_input()->set_position(1); }, "names no input"},
      {[&](auto& t) { column(t)->set_constant(2); }, "may read outside"},
      {[&](auto& t) { column(t)->mutable_terms(0)->set_coefficient(INT64_MAX); }, "could overflow"},
      {[&](auto& t) { column(t)->mutable_terms(0)->mutable_variable()->set_id(7); },
       "stray variable"},
      {[&](auto& t) { column(t)->mutable_terms(0)->mutable_quotient(); }, "extent or divisor 0"},
      {[&](auto& t) { *t.add_graph() = good.graph(3); }, "repeats an earlier node"},
      {[&](auto& t) { t.mutable_outputs(0)->set_node(9); }, "names no node"},
      {[&](auto& t) { t.mutable_outputs(0)->set_name("x"); }, "used twice"},
      {[&](auto& t) { t.mutable_outputs(0)->set_updates(0); }, "differs from its input"},
      {[&](auto& t) { t.clear_outputs(); }, "no outputs"}};
  for (const auto& [damage, rule] : cases) {
    proto::Task task = good;
    damage(task);
    EXPECT_THAT(FromProto(task).status().ToString(), ::testing::HasSubstr(rule));
  }
}

}  // namespace
}  // namespace landrace
