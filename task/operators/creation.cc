// Casts, new tensors, and facts about a tensor.

#include <cmath>

#include "absl/strings/numbers.h"
#include "task/declarations.h"
#include "task/operators/compositions.h"

namespace landrace::front {

Tensor CastTo(const Tensor& x, DType dtype) {
  Tensor result = Convert(x, dtype);
  result.is_cast = true;
  return result;
}

Tensor CastIfAsked(const Call& call, const Tensor& x) {
  return call.has("dtype") ? CastTo(x, call.dtype("dtype")) : x;
}

namespace {

// `float` and `int` are also Python's, on numbers.
Tensor NamedCast(const Call& call) {
  const Value& input = call["input"];
  if (call.name() == "float" && input.kind == Value::Kind::kText) {
    double value = 0;
    if (!absl::SimpleAtod(input.text, &value)) Fail("{} is not a number", Quoted(input.text));
    return value;
  }
  if (call.name() == "float" && input.is_number()) return Convert(input.tensor, DType::kF64);
  if (call.name() == "int" && input.is_number()) return Convert(input.tensor, DType::kI64);
  return CastTo(call.operand("input"), ParseElementType(call.name(), 0));
}

Tensor CastLike(const Call& call) {
  const bool by_example = call["dtype"].kind == Value::Kind::kTensor && !call["dtype"].is_number();
  return CastTo(call.input(), by_example ? OutputType(call.tensor("dtype")) : call.dtype("dtype"));
}

Tensor Filled(const Call& call, const Shape& shape, const Tensor& value) {
  return CastIfAsked(call, BroadcastTo(Value(value).AsTensor(call.graph()), shape));
}

Tensor FilledLike(const Call& call, const Tensor& value) {
  const Tensor x = call.input();
  const DType dtype = call.has("dtype") ? call.dtype("dtype") : OutputType(x);
  return CastTo(Filled(call, x.shape(), value), dtype);
}

Tensor Arange(const Call& call) {
  const bool from_zero = !call.has("end");
  if (from_zero && !call.has("start")) Fail("it needs an end");
  const Tensor start = from_zero || !call.has("start") ? 0 : call.operand("start");
  const Tensor end = call.operand(from_zero ? "start" : "end");
  const Tensor step = call.operand("step");
  if (!start.is_number() || !end.is_number() || !step.is_number()) {
    Fail("its bounds must be made of dims and numbers");
  }
  const double count = std::ceil(std::get<double>(((end - start) / step).number));
  if (!(count >= 1 && count <= 0x1p52)) Fail("it would have {} elements", count);
  const Tensor steps = Positions(call.graph(), static_cast<int64_t>(count));
  return CastIfAsked(call, (IsFloat(end.dtype()) ? Floating(steps) : steps) * step + start);
}

Tensor Linspace(const Call& call) {
  const int64_t steps = call.integer("steps");
  const Tensor step =
      (call.operand("end") - call.operand("start")) / std::max<int64_t>(steps - 1, 1);
  return CastIfAsked(call, Positions(call.graph(), steps) * step + call.operand("start"));
}

Tensor Eye(const Call& call) {
  const Tensor diagonal =
      Equal(Positions(call.graph(), call.integer("n"), 0, 2),
            Positions(call.graph(), call.integer(call.has("m") ? "m" : "n"), 1, 2));
  return CastIfAsked(call, Floating(diagonal));
}

Tensor OneHot(const Call& call) {
  const Tensor labels = call.input();
  if (!IsInteger(labels.dtype()))
    Fail("labels must be i32 or i64, but these are {}", labels.Describe());
  const Tensor classes = Positions(call.graph(), call.integer("num_classes"));
  call.graph().NoteIndex(labels.id, classes.size(0));
  return Convert(Equal(Unsqueeze(labels, labels.rank()), classes), DType::kI64);
}

Value SizeOf(const Call& call) {
  const Tensor x = call.input();
  if (call.has("dim")) return Tensor(x.size(call.axis("dim", x.rank())));
  std::vector<Value> sizes;
  for (int64_t size : x.shape()) sizes.emplace_back(Tensor(size));
  return Value::Sequence(std::move(sizes));
}

}  // namespace

std::span<const Function> CreationFunctions() {
  using C = const Call&;
  static constexpr Function kTable[] = {
      {"f64 f32 f16 bf16 i32 i64 bool double float half bfloat16 int long", "input", NamedCast},
      {"to type_as", "input, dtype", CastLike},
      {"arange", "start=None, end=None, step=1, *, dtype=None", Arange},
      {"linspace", "start, end, steps, *, dtype=None", Linspace},
      {"eye", "n, m=None, *, dtype=None", Eye},
      {"zeros", "*size, dtype=None", [](C c) { return Filled(c, c.integers("size"), 0.0); }},
      {"ones", "*size, dtype=None", [](C c) { return Filled(c, c.integers("size"), 1.0); }},
      {"full", "size, fill_value, *, dtype=None",
       [](C c) { return Filled(c, c.integers("size"), c.operand("fill_value")); }},
      {"zeros_like empty_like", "input, *, dtype=None", [](C c) { return FilledLike(c, 0); }},
      {"ones_like", "input, *, dtype=None", [](C c) { return FilledLike(c, 1); }},
      {"full_like", "input, fill_value, *, dtype=None",
       [](C c) { return FilledLike(c, c.operand("fill_value")); }},
      {"one_hot", "input, num_classes", OneHot},
      {"size", "input, dim=None", SizeOf},
      {"numel", "input", [](C c) { return Tensor(ElementCount(c.input().shape())); }},
  };
  return kTable;
}

}  // namespace landrace::front
