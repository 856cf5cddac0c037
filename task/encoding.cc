// The part of task/interpreter.h that knows how each type lies in memory.

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>

#include "task/interpreter.h"

namespace landrace {
namespace {

static_assert(std::endian::native == std::endian::little);

// A 16-bit binary floating format.
struct ShortFloat {
  int fraction_bits;
  int bias;

  uint64_t infinity() const { return uint64_t{2U * bias + 1} << fraction_bits; }

  uint64_t Pack(double value) const {
    const uint64_t sign = std::signbit(value) ? 0x8000 : 0;
    if (std::isnan(value)) return sign | infinity() | (1U << (fraction_bits - 1));
    if (std::isinf(value)) return sign | infinity();
    const int exponent = std::max(std::ilogb(value), 1 - bias);
    // The leading bit, and any carry out of the rounding, add to the exponent field.
    const auto significand = static_cast<uint64_t>(
        std::nearbyint(std::ldexp(std::abs(value), fraction_bits - exponent)));
    const uint64_t field = static_cast<uint64_t>(exponent + bias - 1) << fraction_bits;
    return sign | std::min(field + significand, infinity());
  }

  double Unpack(uint64_t bits) const {
    const double sign = (bits & 0x8000) != 0 ? -1 : 1;
    bits &= 0x7fff;
    if (bits >= infinity()) return std::copysign(bits == infinity() ? INFINITY : NAN, sign);
    const int field = std::max(static_cast<int>(bits >> fraction_bits), 1);
    const uint64_t significand = bits - (static_cast<uint64_t>(field - 1) << fraction_bits);
    return sign * std::ldexp(static_cast<double>(significand), field - bias - fraction_bits);
  }
};

ShortFloat ShortFormat(DType dtype) {
  return dtype == DType::kF16 ? ShortFloat{10, 15} : ShortFloat{7, 127};
}

uint64_t PackReal(DType dtype, double value) {
  if (dtype == DType::kF64) return std::bit_cast<uint64_t>(value);
  if (dtype == DType::kF32) return std::bit_cast<uint32_t>(static_cast<float>(value));
  return ShortFormat(dtype).Pack(value);
}

double UnpackReal(DType dtype, uint64_t bits) {
  if (dtype == DType::kF64) return std::bit_cast<double>(bits);
  if (dtype == DType::kF32) return std::bit_cast<float>(static_cast<uint32_t>(bits));
  return ShortFormat(dtype).Unpack(bits);
}

}  // namespace

double RoundTo(DType dtype, double value) { return UnpackReal(dtype, PackReal(dtype, value)); }

std::string Encode(const HostTensor& tensor) {
  const DType dtype = tensor.type.dtype;
  const size_t width = ByteSize(dtype);
  const size_t count = IsFloat(dtype) ? tensor.reals.size() : tensor.integers.size();
  std::string bytes(count * width, '\0');
  for (size_t i = 0; i < count; ++i) {
    uint64_t bits = IsFloat(dtype) ? PackReal(dtype, tensor.reals[i]) : tensor.integers[i];
    if (dtype == DType::kBool) bits = bits != 0 ? 1 : 0;
    std::memcpy(&bytes[i * width], &bits, width);
  }
  return bytes;
}

HostTensor Decode(const TensorType& type, const std::string& bytes) {
  const size_t width = ByteSize(type.dtype);
  const size_t count = std::min<size_t>(type.elements(), bytes.size() / width);
  HostTensor tensor{.type = type};
  for (size_t i = 0; i < count; ++i) {
    uint64_t bits = 0;
    std::memcpy(&bits, &bytes[i * width], width);
    if (IsFloat(type.dtype)) {
      tensor.reals.push_back(UnpackReal(type.dtype, bits));
    } else {
      tensor.integers.push_back(width == 4 ? static_cast<int32_t>(bits)
                                           : static_cast<int64_t>(bits));
    }
  }
  return tensor;
}

}  // namespace landrace
