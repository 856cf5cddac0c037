#include "task/types.h"

#include <fmt/format.h>

#include <array>
#include <functional>
#include <numeric>

namespace landrace {
namespace {

struct DTypeFacts {
  std::string_view name;
  int bytes;
};

constexpr std::array<DTypeFacts, 7> kDTypeFacts = {
    {{"f64", 8}, {"f32", 4}, {"f16", 2}, {"bf16", 2}, {"i32", 4}, {"i64", 8}, {"bool", 1}}};

}  // namespace

std::string_view DTypeName(DType dtype) { return kDTypeFacts[static_cast<int>(dtype) - 1].name; }

int ByteSize(DType dtype) { return kDTypeFacts[static_cast<int>(dtype) - 1].bytes; }

bool IsFloat(DType dtype) { return dtype <= DType::kBF16; }

int64_t ElementCount(const Shape& shape) {
  return std::accumulate(shape.begin(), shape.end(), int64_t{1}, std::multiplies<>());
}

std::string TensorType::ToString() const {
  return fmt::format("{}[{}]", DTypeName(dtype), fmt::join(shape, ", "));
}

}  // namespace landrace
