// The input is a .npy file.

#include "task/files/npy.h"

#include <fmt/format.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <optional>

#include "task/interpreter.h"
#include "task/mistake.h"
#include "tests/fuzz/properties.h"

namespace landrace::fuzz {
namespace {

// As `dtype`, or else as the file's own type. The data is in memory, and reaches no disk.
std::optional<HostTensor> ArrayIn(std::string_view bytes, std::optional<DType> dtype = {}) {
  static const int descriptor = memfd_create("array", MFD_CLOEXEC);
  Require(ftruncate(descriptor, 0) == 0 &&
              pwrite(descriptor, bytes.data(), bytes.size(), 0) == std::ssize(bytes),
          "the input can be written");
  try {
    front::NpyFile file(fmt::format("/proc/self/fd/{}", descriptor));
    const TensorType type{dtype.value_or(file.NearestDType()), file.shape()};
    const std::string data = file.Read(type.dtype);
    Require(std::ssize(data) == type.bytes(), "the data fills the shape");
    return Decode(type, data);
  } catch (const front::Mistake& mistake) {
    RequireReadable(mistake.what());
    return std::nullopt;
  }
}

bool SameValues(const HostTensor& a, const HostTensor& b) {
  const auto values = [](const HostTensor& tensor) {
    std::vector<long double> all(tensor.reals.begin(), tensor.reals.end());
    all.insert(all.end(), tensor.integers.begin(), tensor.integers.end());
    return all;
  };
  const std::vector<long double> left = values(a);
  const std::vector<long double> right = values(b);
  return a.type.shape == b.type.shape &&
         std::equal(left.begin(), left.end(), right.begin(), right.end(),
                    [](auto x, auto y) { return x == y || (std::isnan(x) && std::isnan(y)); });
}

// The same array as f8 or i8, big-endian and in Fortran order.
std::string InTheOtherOrders(HostTensor tensor) {
  const Shape& shape = tensor.type.shape;
  const bool real = IsFloat(tensor.type.dtype);
  tensor.type.dtype = real ? DType::kF64 : DType::kI64;
  const std::string rows = Encode(tensor);
  std::string columns(rows.size(), '\0');
  for (int64_t k = 0; k < tensor.type.elements(); ++k) {
    int64_t place = 0;
    int64_t rest = k;
    for (size_t axis = shape.size(); axis-- > 0; rest /= shape[axis]) {
      place = place * shape[axis] + rest % shape[axis];
    }
    std::reverse_copy(rows.begin() + 8 * k, rows.begin() + 8 * k + 8, columns.begin() + 8 * place);
  }
  const std::string header =
      fmt::format("{{'shape': ({}), 'descr': '>{}8', 'fortran_order': True}}",
                  fmt::join(shape, ","), real ? 'f' : 'i');
  return std::string("\x93NUMPY\1") + '\0' + static_cast<char>(header.size()) + '\0' + header +
         columns;
}

}  // namespace

bool CheckNpy(std::string_view bytes) {
  const std::optional<HostTensor> array = ArrayIn(bytes);
  if (!array) return false;
  for (const DType dtype : {DType::kF64, DType::kF32, DType::kF16, DType::kBF16, DType::kI32,
                            DType::kI64, DType::kBool}) {
    const std::optional<HostTensor> converted = ArrayIn(bytes, dtype);
    Require(!converted || SameValues(*converted, *array), "a conversion is exact, or refused");
  }
  const std::optional<HostTensor> other = ArrayIn(InTheOtherOrders(*array));
  Require(other && SameValues(*other, *array), "neither order changes the values");
  return true;
}

}  // namespace landrace::fuzz
