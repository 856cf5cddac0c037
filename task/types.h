// Element types, shapes and scalar values.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

namespace landrace {

// The numbers are those of proto::DType. A bool is one byte, 0 or 1.
enum class DType { kF64 = 1, kF32, kF16, kBF16, kI32, kI64, kBool };

std::string_view DTypeName(DType dtype);  // "f32"
int ByteSize(DType dtype);
bool IsFloat(DType dtype);
constexpr bool IsHalfWidth(DType dtype) { return dtype == DType::kF16 || dtype == DType::kBF16; }

// Row-major. Every size is at least 1, and an empty shape holds one element.
using Shape = std::vector<int64_t>;

int64_t ElementCount(const Shape& shape);

struct TensorType {
  DType dtype = DType::kF32;
  Shape shape;

  int64_t elements() const { return ElementCount(shape); }
  int64_t bytes() const { return elements() * ByteSize(dtype); }
  std::string ToString() const;  // "f32[4096, 128]"
  bool operator==(const TensorType&) const = default;
};

// A double for the floating types, and an integer for the others.
using Scalar = std::variant<double, int64_t>;

template <typename Number>
Number ScalarAs(const Scalar& value) {
  return std::visit([](auto held) { return static_cast<Number>(held); }, value);
}

constexpr int64_t CeilDiv(int64_t a, int64_t b) { return (a + b - 1) / b; }

}  // namespace landrace
