#include "task/value.h"

#include "task/mistake.h"
#include "task/scalar_ops.h"

namespace landrace::front {

Value Value::Sequence(std::vector<Value> members, Kind of_kind) {
  constexpr int kMaxWeight = 1024;
  Value list(of_kind);
  for (const Value& member : members) list.weight += member.weight;
  if (list.weight > kMaxWeight) Fail("a list holds fewer than {} values", kMaxWeight);
  list.items = std::move(members);
  return list;
}

Value Value::Text(std::string characters) {
  if (characters.size() > 256) Fail("the string {} is too long", Quoted(characters));
  Value value(Kind::kText);
  value.text = std::move(characters);
  return value;
}

Value Value::Type(DType type) {
  Value value(Kind::kDType);
  value.dtype = type;
  return value;
}

std::string Value::Describe() const {
  if (kind == Kind::kTensor) return tensor.Describe();
  if (kind == Kind::kText) return Quoted(text);
  if (kind == Kind::kDType) return fmt::format("the type {}", DTypeName(dtype));
  if (is_sequence()) return fmt::format("a list of {}", items.size());
  return kind == Kind::kNone ? "None" : kind == Kind::kSlice ? "a slice" : "...";
}

const Tensor& Value::AsOperand() const {
  if (kind == Kind::kPair) return items[0].tensor;
  if (kind != Kind::kTensor) Fail("expected a tensor or a number, but found {}", Describe());
  return tensor;
}

Tensor Value::AsTensor(GraphBuilder& graph) const {
  const Tensor& x = AsOperand();
  if (!x.is_number()) return x;
  Tensor held = Full(graph, {}, x.number, IsFloat(x.dtype()) ? graph.real_type() : x.dtype());
  held.is_scalar = true;
  return held;
}

int64_t Value::AsInteger() const {
  if (is_integer()) return std::get<int64_t>(tensor.number);
  if (is_whole) return ScalarAs<int64_t>(tensor.number);
  const bool real = is_number() && IsFloat(tensor.dtype());
  Fail("expected an integer{}, but found {}{}",
       kind == Kind::kTensor && !is_number() ? " made of dims and numbers" : "", Describe(),
       real ? "; divide integers with //" : "");
}

bool Value::AsTruth() const {
  if (is_number()) return ScalarAs<double>(tensor.number) != 0;
  Fail("expected True or False, but found {}{}", Describe(),
       kind == Kind::kTensor ? "; on tensors use &, |, ~ and where()" : "");
}

int ResolveAxis(int64_t axis, int rank) {
  if (rank == 0) Fail("this tensor has no axes");
  if (axis < -rank || axis >= rank) {
    Fail("axis {} is out of range; it must be from {} to {}", axis, -rank, rank - 1);
  }
  return static_cast<int>(axis < 0 ? axis + rank : axis);
}

}  // namespace landrace::front
