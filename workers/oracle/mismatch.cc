#include "workers/oracle/mismatch.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "task/interpreter.h"
#include "workers/oracle/oracle.h"

namespace landrace {
namespace {

constexpr int64_t kFewestForAPattern = 8;

std::string WrongCountText(const TaskOutput& output, const Mismatch& mismatch) {
  const Errors& errors = mismatch.errors;
  const int64_t elements = output.type.elements();
  if (errors.wrong == 0) {
    return fmt::format(
        "{} relative L2 error of {:.2g} is above the bound {:.2g}",
        elements == 1 ? "its" : fmt::format("it is the worst of {} elements, whose", elements),
        errors.l2(), mismatch.bounds.l2);
  }
  const std::string bound =
      mismatch.bounds.element > 0 ? fmt::format(" (bound {:.2g})", mismatch.bounds.element) : "";
  if (errors.wrong == 1) return fmt::format("1 element of {} is wrong{}", elements, bound);
  return fmt::format("it is the first of {} wrong elements in {}{}", errors.wrong, elements, bound);
}

// Where the wrong elements lie, if that is simple to say.
std::string PlaceHint(const TaskOutput& output, const Errors& errors) {
  const int64_t elements = output.type.elements();
  if (errors.wrong < 2 || errors.wrong == elements) return "";
  const bool to_the_end = errors.last_wrong == elements - 1;
  if (errors.wrong == errors.last_wrong - errors.first_wrong + 1) {
    return to_the_end
               ? "only the tail is wrong, from there to the end"
               : "only one stretch is wrong, up to " + ElementName(output, errors.last_wrong);
  }
  const int64_t row = output.type.shape.back();
  const int64_t tail = row - errors.first_wrong;
  if (to_the_end && tail > 0 && tail <= row / 2 && errors.wrong == tail * (elements / row)) {
    return fmt::format("only the tail of each row is wrong, its last {}", tail);
  }
  return "";
}

std::string LongSumHint(const Mismatch& mismatch) {
  const double most_lost = std::min(static_cast<double>(mismatch.longest_sum) * 0x1p-26, 0.95);
  if (mismatch.longest_sum <= kLongestPlainRun || !(mismatch.errors.l2() < most_lost)) return "";
  return fmt::format(
      "one f32 accumulator, in a loop or by atomics, can lose this much of a sum of {} terms: sum "
      "each warp's or block's terms first",
      mismatch.longest_sum);
}

// What errors of this size and shape come from, as a rule.
std::string SizeHint(const TaskOutput& output, const Mismatch& mismatch) {
  const Errors& errors = mismatch.errors;
  const DType dtype = output.type.dtype;
  const double l2 = errors.l2();
  if (!IsFloat(dtype) || !std::isfinite(l2) || mismatch.must_stay_unwritten) return "";
  const bool widespread = errors.wrong == 0 || errors.wrong > errors.finite / 4;
  if (errors.finite < kFewestForAPattern || !widespread) return "";
  const double slope = errors.slope();
  if (std::abs(1 + slope) < 1e-6 && std::abs(1 - l2) < 1e-6) return "the output is all zeros";
  // The rest of the error is then under a quarter of it.
  if (std::abs(slope) > 0.97 * l2 && std::abs(1 + slope) > 0.01) {
    return "the output is the expected one times a constant, about " +
           (std::abs(slope) < 1e-3
                ? fmt::format("1 {} {:.2g}", slope < 0 ? '-' : '+', std::abs(slope))
                : fmt::format("{:.5g}", 1 + slope));
  }
  if (dtype == DType::kF32 && !mismatch.tf32_allowed && l2 > 5e-5 && l2 < 1e-2)
    return "TF32, f16 or bf16 arithmetic would give errors of this size";
  if (dtype == DType::kF64 && l2 > 1e-9 && l2 < 1e-5)
    return "f32 arithmetic or an f32 constant would give errors of this size";
  return "";
}

}  // namespace

std::string ElementName(const TaskOutput& output, int64_t position) {
  const Shape& shape = output.type.shape;
  Shape index(shape.size());
  for (size_t axis = shape.size(); axis-- > 0; position /= shape[axis]) {
    index[axis] = position % shape[axis];
  }
  return shape.empty() ? output.name : fmt::format("{}[{}]", output.name, fmt::join(index, ", "));
}

std::string ValueText(DType dtype, const Scalar& value) {
  if (!IsFloat(dtype)) return std::to_string(std::get<int64_t>(value));
  const double real = std::get<double>(value);
  return std::isnan(real) ? "nan" : fmt::format("{:.{}g}", real, dtype == DType::kF64 ? 17 : 9);
}

absl::StatusOr<Scalar> ReadElement(Device& device, DType dtype, Span tensor, int64_t position) {
  tensor.bytes = ByteSize(dtype);
  tensor.offset += position * tensor.bytes;
  LR_ASSIGN_OR_RETURN(const std::string bytes, device.Read(tensor));
  if (dtype == DType::kBool) return Scalar(int64_t{static_cast<uint8_t>(bytes[0])});
  const HostTensor held = Decode({.dtype = dtype}, bytes);
  return IsFloat(dtype) ? Scalar(held.reals[0]) : Scalar(held.integers[0]);
}

std::string DescribeElement(const TaskOutput& output, const Mismatch& mismatch) {
  const DType dtype = output.type.dtype;
  return fmt::format(
      "{} is {}{}, {}", ElementName(output, mismatch.position), ValueText(dtype, mismatch.actual),
      mismatch.holds_poison ? " (perhaps never written)" : "",
      mismatch.must_stay_unwritten ? "but the reference leaves it unwritten"
                                   : "expected " + ValueText(dtype, mismatch.expected));
}

std::string DescribeMismatch(const TaskOutput& output, const Mismatch& mismatch,
                             const std::string& inputs) {
  const Errors& errors = mismatch.errors;
  std::string text = fmt::format("{}; {}, on {}", DescribeElement(output, mismatch),
                                 WrongCountText(output, mismatch), inputs);
  const bool unwritten = errors.wrong > 1 && errors.poisoned == errors.wrong;
  for (const std::string& hint :
       {PlaceHint(output, errors),
        unwritten ? std::string("each of them still holds what it held before the run")
                  : SizeHint(output, mismatch),
        IsFloat(output.type.dtype) ? LongSumHint(mismatch) : ""}) {
    if (!hint.empty()) text += "; " + hint;
  }
  return text;
}

}  // namespace landrace
