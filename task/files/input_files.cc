#include "task/files/input_files.h"

#include <fmt/format.h>

#include <algorithm>

#include "task/declarations.h"
#include "task/files/npy.h"
#include "task/interpreter.h"
#include "task/mistake.h"
#include "task/scalar_ops.h"
#include "task/views.h"

namespace landrace::front {
namespace {

// A task travels as one protobuf message, which cannot pass 2 GiB.
constexpr int64_t kMaxDataBytes = 1'500'000'000;

template <typename Visit>
void ForEachElement(const TaskInput& input, const Visit& visit) {
  constexpr int64_t kChunk = 1 << 16;
  const int64_t width = ByteSize(input.type.dtype);
  for (int64_t first = 0; first < input.type.elements(); first += kChunk) {
    const HostTensor part =
        Decode({input.type.dtype, {kChunk}}, input.data->substr(first * width, kChunk * width));
    int64_t position = first;
    for (double value : part.reals) visit(position++, Scalar(value));
    for (int64_t value : part.integers) visit(position++, Scalar(value));
  }
}

}  // namespace

TaskInput InputFiles::Read(const Yaml& entry, const Sizes& dims) {
  if (const Yaml* value = entry.Find("value")) {
    FailAt(value->key_line, "'{}' has both a 'file' and a 'value'; keep one", entry.key);
  }
  const Yaml& file = entry.Get("file", "an input");
  const std::string& name = file.AsText();
  const Yaml* type = entry.Find("type");
  TaskInput input{.name = entry.key};
  if (type != nullptr) input.type = ParseTensorType(*type, dims);
  try {
    NpyFile array(folder_ / name);
    if (type == nullptr) input.type.dtype = array.NearestDType();
    if (type == nullptr || type->text.find('[') == std::string::npos) {
      input.type.shape = array.shape();
    }
    const bool single = input.type.elements() == 1 && ElementCount(array.shape()) == 1;
    if (input.type.shape != array.shape() && !single) {
      Fail("its shape is {}, but '{}' is declared as {}", ShapeText(array.shape()), input.name,
           input.type.ToString());
    }
    bytes_ += input.type.bytes();
    if (bytes_ > kMaxDataBytes) {
      Fail("it brings the task's data to {} bytes; the limit is 1.5 GB", bytes_);
    }
    input.data = std::make_shared<const std::string>(array.Read(input.type.dtype));
  } catch (const Mistake& mistake) {
    FailAt(file.line, "{}: {}", Quoted(name), mistake.what());
  }
  return input;
}

void FitRangeToData(TaskInput& input) {
  const DType dtype = input.type.dtype;
  if (input.range) {
    // The data has been rounded to its type, so the bounds are too.
    const Scalar low = scalar::Cast(input.range->first, dtype);
    const Scalar high = scalar::Cast(input.range->second, dtype);
    const Scalar special = scalar::Cast(input.special.value_or(low), dtype);
    ForEachElement(input, [&](int64_t position, const Scalar& value) {
      if ((low <= value && value <= high) || value == special) return;
      Fail("element {} of '{}' is {}, which is outside its range", position, input.name,
           ScalarAs<double>(value));
    });
  } else if (dtype == DType::kI32 || dtype == DType::kI64) {
    std::pair<Scalar, Scalar> range = {int64_t{INT64_MAX}, int64_t{INT64_MIN}};
    ForEachElement(input, [&](int64_t, const Scalar& value) {
      range = {std::min(range.first, value), std::max(range.second, value)};
    });
    input.range = range;
  }
}

}  // namespace landrace::front
