#include "task/files/run_time_dim.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "task/batching.h"
#include "task/graph_rules.h"
#include "task/mistake.h"
#include "task/names.h"
#include "task/strides.h"
#include "task/task_proto.h"

namespace landrace::front {
namespace {

// Size 1 simplifies a graph, so it takes sizes 2 and 3 to see how one grows.
constexpr int64_t kLeastCapacity = 3;

// The axis of an input or output that is the dim, from its shapes at `size` and one below.
std::optional<int> AxisOfDim(const std::string& tensor, const Shape& shape, const Shape& smaller,
                             const std::string& dim, int64_t size) {
  if (shape == smaller) return std::nullopt;
  const auto axis = std::mismatch(shape.begin(), shape.end(), smaller.begin(), smaller.end()).first;
  Shape expected = shape;
  if (axis != shape.end() && *axis == size) --expected[axis - shape.begin()];
  if (expected != smaller) {
    Fail(
        "the shape of '{}' depends on the run-time dim '{}', which must then be the size of "
        "exactly one axis",
        tensor, dim);
  }
  return static_cast<int>(axis - shape.begin());
}

void CheckOutermost(const std::string& tensor, const Shape& memory, const Shape& smaller,
                    const std::string& dim) {
  const auto axis =
      std::mismatch(memory.begin(), memory.end(), smaller.begin(), smaller.end()).first;
  if (axis != memory.end() &&
      std::any_of(memory.begin(), axis, [](int64_t size) { return size > 1; })) {
    Fail(
        "the run-time dim '{}' must be the outermost axis of '{}' in memory, but for axes of size "
        "1",
        dim, tensor);
  }
}

void CheckFixedStrides(const TaskInput& input, const TaskInput& smaller, const std::string& dim) {
  bool fixed = input.layout.has_value() == smaller.layout.has_value();
  for (size_t axis = 0; fixed && input.layout && axis < input.layout->shape.size(); ++axis) {
    fixed = input.layout->shape[axis] == 1 ||
            input.layout->strides[axis] == smaller.layout->strides[axis];
  }
  if (!fixed) Fail("the strides of '{}' cannot depend on the run-time dim '{}'", input.name, dim);
}

void FindAxes(Task& task, const Task& smaller, const std::string& dim) {
  for (const auto& [name, size] : task.dims) {
    if (name != dim && smaller.dims.at(name) != size) {
      Fail(
          "the dim '{}' depends on the run-time dim '{}'; every other dim is fixed when a kernel "
          "is compiled",
          name, dim);
    }
  }
  const int64_t size = task.dims.at(dim);
  for (size_t k = 0; k < task.inputs.size(); ++k) {
    TaskInput& input = task.inputs[k];
    input.run_time_axis =
        AxisOfDim(input.name, VisibleShape(input), VisibleShape(smaller.inputs[k]), dim, size);
    CheckFixedStrides(input, smaller.inputs[k], dim);
    CheckOutermost(input.name, input.type.shape, smaller.inputs[k].type.shape, dim);
  }
  for (size_t k = 0; k < task.outputs.size(); ++k) {
    TaskOutput& output = task.outputs[k];
    const Shape& other = smaller.outputs[k].type.shape;
    output.run_time_axis = AxisOfDim(output.name, output.type.shape, other, dim, size);
    CheckOutermost(output.name, output.type.shape, other, dim);
  }
}

class RangeDivider {
 public:
  RangeDivider(const DimRange& range, const std::function<Task(int64_t)>& build)
      : range_(range), build_(build), largest_(build(range.high)) {
    const Task smaller = Build(range.high - 1);
    AtLine(range.line, [&] { FindAxes(largest_, smaller, range.name); });
  }

  Task Serving(int64_t low, int64_t high, int64_t at) const {
    proto::RunTimeDim dim;
    dim.set_name(range_.name);
    dim.set_low(low);
    dim.set_high(high);
    dim.set_family(largest_.name);
    const auto bare = std::make_shared<const proto::RunTimeDim>(dim);
    // The ends, and an odd size between. The generator learns from the last two how the task grows.
    const int64_t capacity = std::max(high, kLeastCapacity);
    const auto between =
        static_cast<int64_t>(std::sqrt(static_cast<double>(low) * static_cast<double>(high))) | 1;
    for (const int64_t size : std::set{low, std::min(between, high), capacity - 1, capacity}) {
      *dim.add_other_sizes() = ToProto(At(size, bare));
    }
    Task task = At(at, std::make_shared<const proto::RunTimeDim>(std::move(dim)));
    if (range_.tune_at.size() > 1) task.name += fmt::format("-{}{}", range_.name, at);
    if (const absl::Status status = task.has_graph() ? AsBatched(task).status() : absl::OkStatus();
        !status.ok()) {
      FailAt(range_.line, std::string(status.message()));
    }
    return task;
  }

 private:
  Task Build(int64_t size) const {
    try {
      return build_(size);
    } catch (const Mistake& mistake) {
      FailAt(mistake.line, "with {} = {}: {}", range_.name, size, mistake.what());
    }
  }

  Task At(int64_t size, std::shared_ptr<const proto::RunTimeDim> dim) const {
    Task task = Build(size);
    task.run_time = std::move(dim);
    for (size_t k = 0; k < task.inputs.size(); ++k) {
      TaskInput& input = task.inputs[k];
      input.run_time_axis = largest_.inputs[k].run_time_axis;
      // At size 1 the gaps between slices vanish, but callers at other sizes have them.
      if (const auto& layout = largest_.inputs[k].layout) {
        input.layout = InputLayout{VisibleShape(input), layout->strides};
      }
    }
    for (size_t k = 0; k < task.outputs.size(); ++k) {
      task.outputs[k].run_time_axis = largest_.outputs[k].run_time_axis;
    }
    return task;
  }

  const DimRange& range_;
  const std::function<Task(int64_t)>& build_;
  Task largest_;
};

}  // namespace

DimRange ReadDimRange(const Yaml& entry, const Sizes& earlier, std::optional<int64_t> set) {
  constexpr size_t kMostSizes = 16;
  entry.AllowKeys({"range", "tune_at"});
  const Yaml& ends = entry.Get("range", "a run-time dim");
  if (ends.AsList().size() != 2) FailAt(ends.line, "a range is two sizes: [low, high]");
  DimRange range{AsciiName(entry.key), entry.key_line, EvaluateInteger(ends.items[0], earlier),
                 EvaluateInteger(ends.items[1], earlier)};
  if (range.low < 1 || range.high <= range.low || range.high < kLeastCapacity) {
    FailAt(ends.line,
           "the range [{}, {}] must rise from 1 or more to {} or more; for one size, write '{}: N'",
           range.low, range.high, kLeastCapacity, entry.key);
  }
  if (range.high > rules::kMaxNodeElements) FailAt(ends.line, "a range ends at 2^52 or below");
  std::set<int64_t> sizes;
  const auto add = [&](int64_t size, int line, std::string_view source) {
    if (size < range.low || size > range.high) {
      FailAt(line, "{}: {} is outside the range of '{}', {} to {}", source, size, entry.key,
             range.low, range.high);
    }
    sizes.insert(size);
  };
  if (const Yaml* tune_at = entry.Find("tune_at")) {
    for (const Yaml* size : tune_at->AsList())
      add(EvaluateInteger(*size, earlier), size->line, "tune_at");
    if (sizes.size() > kMostSizes)
      FailAt(tune_at->line, "'tune_at' has more than {} sizes", kMostSizes);
  }
  if (set) {
    sizes.clear();
    add(*set, entry.key_line, "--set");
  }
  if (sizes.empty()) sizes.insert(range.high);
  range.tune_at.assign(sizes.begin(), sizes.end());
  return range;
}

std::vector<Task> TasksOverRange(const DimRange& range, const std::function<Task(int64_t)>& build) {
  const RangeDivider divider(range, build);
  const std::vector<int64_t>& sizes = range.tune_at;
  std::vector<Task> tasks;
  int64_t low = range.low;
  for (size_t k = 0; k < sizes.size(); ++k) {
    // A size goes to the kernel that was tuned nearest to it, by ratio.
    const int64_t high =
        k + 1 == sizes.size()
            ? range.high
            : std::clamp(static_cast<int64_t>(std::sqrt(static_cast<double>(sizes[k]) *
                                                        static_cast<double>(sizes[k + 1]))),
                         sizes[k], sizes[k + 1] - 1);
    tasks.push_back(divider.Serving(low, high, sizes[k]));
    low = high + 1;
  }
  return tasks;
}

}  // namespace landrace::front
