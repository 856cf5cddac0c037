#include "task/kept_axes.h"

#include <algorithm>

#include "task/source_text.h"

namespace landrace::front {
namespace {

bool HasAxes(const Value& value) {
  const bool tensor = value.kind == Value::Kind::kTensor || value.kind == Value::Kind::kPair;
  return tensor && value.AsOperand().rank() > 0;
}

void MarkKept(Value& result, const KeptAxes& kept) {
  result.kept = kept;
  for (Value& item : result.items) item.kept = kept;
}

// As in x / x.sum(-1)[:, None], which would be [rows, rows, cols].
void RefuseRestoredAxis(const Value& reduced, const Value& other, const Tensor& result) {
  const Shape& source = reduced.kept.source;
  const Tensor& x = reduced.AsOperand();
  if (source != other.AsOperand().shape() || x.rank() <= std::ssize(source)) return;
  if (result.rank() != x.rank() || ElementCount(result.shape()) <= ElementCount(source)) return;
  Fail(
      "{} with {} would give {}, as a reduction keeps its axes here; do not put them back, or give "
      "it keepdim=False",
      ShapeText(source), ShapeText(x.shape()), ShapeText(result.shape()));
}

// As in x.mean(-1).mean(-1), whose second half would do nothing.
void RefuseKeptAxis(const Call& call) {
  const Value& input = call["input"];
  const Shape& shape = input.AsOperand().shape();
  const Shape& source = input.kept.source;
  if (input.kept.was_assigned || source.size() != shape.size() || !call.has("dim")) return;
  const std::vector<int> axes = call.axes("dim", input.AsOperand().rank());
  if (std::all_of(axes.begin(), axes.end(), [&](int k) { return shape[k] < source[k]; })) {
    Fail(
        "axis {} of {} is what an earlier reduction kept; give that one keepdim=False for "
        "PyTorch's meaning, or keepdim=True",
        axes[0], ShapeText(shape));
  }
}

}  // namespace

void FollowKeptAxes(const std::vector<const Value*>& operands, Value& result) {
  std::vector<const Value*> tensors = operands;
  std::erase_if(tensors, [](const Value* value) { return !HasAxes(*value); });
  if (tensors.empty() || result.kind != Value::Kind::kTensor || !HasAxes(result)) return;
  KeptAxes kept = tensors[0]->kept;
  for (const Value* one : tensors) {
    for (const Value* other : tensors) RefuseRestoredAxis(*one, *other, result.tensor);
    if (one->kept.source != kept.source) kept.source.clear();
    kept.was_assigned |= one->kept.was_assigned;
  }
  const Shape& before = tensors[0]->AsOperand().shape();
  const Shape& after = result.tensor.shape();
  const bool more_axes =
      after.size() > before.size() && ElementCount(after) == ElementCount(before);
  if (after == before || more_axes) MarkKept(result, kept);
}

void FollowKeptAxes(const Call& call, std::string_view signature, Value& result) {
  const bool reduces = signature.find("keepdim=True") != std::string_view::npos;
  const bool works_along_axes =
      reduces ||
      IsAmong(call.name(), " softmax log_softmax softmin normalize cumsum cumprod cummax cummin ");
  // The second argument of max may be another operand.
  if (!works_along_axes || !HasAxes(call["input"]) || call["dim"].kind == Value::Kind::kPair ||
      (call["dim"].kind == Value::Kind::kTensor && !call["dim"].is_integer())) {
    return FollowKeptAxes(call.values(), result);
  }
  RefuseKeptAxis(call);
  if (reduces && !call.was_given("keepdim")) MarkKept(result, {call.input().shape()});
}

}  // namespace landrace::front
