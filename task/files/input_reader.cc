#include "task/files/input_reader.h"

#include <cmath>

#include "task/declarations.h"
#include "task/mistake.h"
#include "task/names.h"
#include "task/strides.h"

namespace landrace::front {
namespace {

void ReadInputValues(const Yaml& entry, const Sizes& dims, TaskInput& input) {
  const auto read = [&](const Yaml& node) {
    return EvaluateScalar(node.AsText(), node.line, input.type.dtype, dims);
  };
  if (const Yaml* special = entry.Find("special")) input.special = read(*special);
  if (const Yaml* range = entry.Find("range")) {
    if (range->AsList().size() != 2) FailAt(range->line, "a range is two values: [low, high]");
    const Scalar low = read(range->items[0]);
    const Scalar high = read(range->items[1]);
    if (!std::isfinite(ScalarAs<double>(low)) || !std::isfinite(ScalarAs<double>(high)) ||
        low > high) {
      FailAt(range->line, "the range [{}, {}] must be finite, with the low end first",
             ScalarAs<double>(low), ScalarAs<double>(high));
    }
    input.range = {low, high};
  }
  const Yaml* value = entry.Find("value");
  if (value == nullptr) return;
  if (!input.type.shape.empty()) {
    FailAt(value->line, "only a scalar has a value, but '{}' is {}", input.name,
           input.type.ToString());
  }
  input.value = read(*value);
  if (input.range && !(input.range->first <= *input.value && *input.value <= input.range->second)) {
    FailAt(value->line, "the value of '{}' is outside its range", input.name);
  }
}

std::vector<int64_t> ReadStrides(const Yaml& entry, const TaskInput& input, const Sizes& dims) {
  std::vector<int64_t> strides;
  for (const Yaml* stride : entry.AsList()) strides.push_back(EvaluateInteger(*stride, dims));
  if (strides.size() != input.type.shape.size()) {
    Fail("'{}' is {}, so it needs {} strides, but has {}", input.name, input.type.ToString(),
         input.type.shape.size(), strides.size());
  }
  return strides;
}

}  // namespace

TaskInput ReadInput(const Yaml& entry, const Sizes& dims, InputFiles& files) {
  CheckTaskName(entry.key, "input", entry.key_line);
  if (dims.contains(entry.key))
    FailAt(entry.key_line, "'{}' is both a dim and an input", entry.key);
  const bool long_form = entry.kind == Yaml::Kind::kMap;
  if (long_form) entry.AllowKeys({"type", "range", "special", "value", "file", "strides"});
  if (long_form && entry.Find("file") != nullptr) {
    if (const Yaml* strides = entry.Find("strides")) {
      FailAt(strides->key_line,
             "'{}' has both a 'file' and 'strides'; a file's data is laid out row-major",
             entry.key);
    }
    TaskInput input = files.Read(entry, dims);
    ReadInputValues(entry, dims, input);
    AtLine(entry.key_line, [&] { FitRangeToData(input); });
    return input;
  }
  const Yaml& type = long_form ? entry.Get("type", "an input") : entry;
  TaskInput input{.name = entry.key, .type = ParseTensorType(type, dims)};
  if (long_form) ReadInputValues(entry, dims, input);
  if (!input.value && type.text.find('[') == std::string::npos) {
    FailAt(type.line,
           "'{0}' needs a shape, as in {1}[n]; or, to be a scalar, {0}: {{type: {1}, value: 1}}",
           input.name, DTypeName(input.type.dtype));
  }
  if (const Yaml* strides = long_form ? entry.Find("strides") : nullptr) {
    AtLine(strides->key_line, [&] { LayOut(input, ReadStrides(*strides, input, dims)); });
  }
  return input;
}

}  // namespace landrace::front
