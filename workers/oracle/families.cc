#include "workers/oracle/families.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <random>

#include "task/interpreter.h"
#include "workers/device/tokens.h"
#include "workers/oracle/finiteness.h"

namespace landrace {
namespace {

uint64_t StreamKey(size_t input, const InputFamily& family, uint64_t seed) {
  return std::mt19937_64(HashText(fmt::format("{} {} {}", seed, input, family.name)))();
}

// The value of the type that is nearest to `bound`, on the side of `direction`.
double RoundInwards(DType dtype, double bound, double direction) {
  double rounded = RoundTo(dtype, bound);
  for (double step = 0x1p-150; (rounded - bound) * direction < 0; step *= 2) {
    rounded = RoundTo(dtype, bound + direction * step);
  }
  return rounded;
}

struct LabelledAxis {
  size_t labels = 0;  // A position in Task::inputs.
  int64_t classes = 0;
  int64_t inner = 1;
};

// An axis of a floating input for whose every line an integer input names one position.
std::optional<LabelledAxis> FindLabels(const Task& task, const TensorType& scores) {
  for (size_t k = 0; k < task.inputs.size() && IsFloat(scores.dtype); ++k) {
    const TaskInput& labels = task.inputs[k];
    if (IsFloat(labels.type.dtype) || labels.value || labels.data != nullptr || !labels.range)
      continue;
    const int64_t last = ScalarAs<int64_t>(labels.range->second);
    int64_t inner = 1;
    for (size_t axis = scores.shape.size(); axis-- > 0; inner *= scores.shape[axis]) {
      const int64_t classes = scores.shape[axis];
      if (classes - 1 == last && scores.elements() / classes == labels.type.elements()) {
        return LabelledAxis{k, classes, inner};
      }
    }
  }
  return std::nullopt;
}

struct Lines {
  int64_t count = 1;
  int64_t length = 1;
  int64_t inner = 1;  // The stride within a line.
};

// The lines of the first such reduction over adjacent axes of a tensor of this size.
std::optional<Lines> ReducedLines(const Graph& graph, int64_t elements, bool extremes_only) {
  for (const Node& node : graph) {
    const auto* reduce = node.as<Reduce>();
    if (reduce == nullptr || (extremes_only && reduce->combiner < Combiner::kMin)) continue;
    const Shape& shape = graph[node.operands[0]].type.shape;
    const std::vector<int>& axes = reduce->axes;
    if (ElementCount(shape) != elements || axes.back() - axes[0] >= std::ssize(axes)) continue;
    return Lines{node.type.elements(), elements / node.type.elements(),
                 ElementCount(Shape(shape.begin() + axes.back() + 1, shape.end()))};
  }
  return std::nullopt;
}

// One element decides a min or a max, so a kernel that skips a few is right on most inputs.
void AddNeedles(const Task& task, std::vector<InputFamily>& families) {
  // A reference may hold any reduction.
  int64_t fewest_results = task.has_graph() ? 0 : 1;
  for (const Node& node : task.graph) {
    const auto* reduce = node.as<Reduce>();
    if (reduce == nullptr || reduce->combiner < Combiner::kMin) continue;
    if (fewest_results == 0 || node.type.elements() < fewest_results)
      fewest_results = node.type.elements();
  }
  if (fewest_results == 0) return;
  families.push_back({.name = "high needle", .pattern = Pattern::kNeedle, .shift = 1});
  families.push_back({.name = "low needle", .pattern = Pattern::kNeedle, .shift = -1});
  if (fewest_results > 1) return;
  families.push_back(
      {.name = "high needle first", .pattern = Pattern::kNeedle, .shift = 1, .phase = 1});
  families.push_back(
      {.name = "low needle first", .pattern = Pattern::kNeedle, .shift = -1, .phase = 1});
}

bool IsSmallScalar(const TaskInput& input) {
  return input.value && !input.range && IsFloat(input.type.dtype) &&
         std::abs(ScalarAs<double>(*input.value)) < 0.1;
}

bool IsUpdated(const Task& task, size_t input) {
  return std::any_of(task.outputs.begin(), task.outputs.end(), [&](const TaskOutput& output) {
    return output.updates == static_cast<int>(input);
  });
}

// Whether a divisor is kept from zero, as by an epsilon or a clamp.
bool IsGuarded(const Graph& graph, NodeId id) {
  const Node& node = graph[id];
  const auto* map = node.as<Map>();
  if (map != nullptr && (map->op == Op::kAdd || map->op == Op::kMax || map->op == Op::kWhere ||
                         map->op == Op::kExp)) {
    return true;
  }
  return node.operands.empty() ? node.as<Input>() == nullptr : IsGuarded(graph, node.operands[0]);
}

// Whether lines of zeros would show a missing guard. If the task itself lacks one, they would only
// ask what a kernel makes of 0 / 0.
bool HasOnlyGuardedDivisions(const Graph& graph) {
  bool any = false;
  for (const Node& node : graph) {
    const auto* map = node.as<Map>();
    if (map == nullptr || (map->op != Op::kRsqrt && map->op != Op::kDiv)) continue;
    const NodeId divisor = node.operands.back();
    if (!IsGuarded(graph, divisor)) return false;
    any = any || graph[divisor].as<Constant>() == nullptr;
  }
  return any;
}

void AddThresholds(const Task& task, std::vector<InputFamily>& families) {
  constexpr std::string_view kNames[] = {"threshold", "second threshold", "third threshold",
                                         "fourth threshold"};
  const std::vector<Threshold> thresholds = FindThresholds(task);
  for (size_t k = 0; k < std::min(thresholds.size(), std::size(kNames)); ++k)
    families.push_back({.name = kNames[k], .threshold = thresholds[k]});
}

// It takes the place of the input's special value.
void MixInThreshold(const Scalar& value, Filling& filling, const TaskInput& input) {
  const double real = ScalarAs<double>(value);
  if (input.range && (real < ScalarAs<double>(input.range->first) ||
                      real > ScalarAs<double>(input.range->second))) {
    return;
  }
  filling.special_share = 0.25;
  filling.special_real = real;
  if (!IsFloat(input.type.dtype)) filling.special_integer = ScalarAs<int64_t>(value);
}

bool HasManyRows(const TaskInput& input) {
  const Shape& shape = input.type.shape;
  return IsFloat(input.type.dtype) && input.data == nullptr &&
         std::count_if(shape.begin(), shape.end(), [](int64_t extent) { return extent > 1; }) > 1;
}

bool IsRangedIntegerScalar(const TaskInput& input) {
  return input.value && input.range && !IsFloat(input.type.dtype);
}

bool TiesMatter(const Node& node) {
  if (const auto* reduce = node.as<Reduce>()) return IsArgCombiner(reduce->combiner);
  const auto* map = node.as<Map>();
  return map != nullptr &&
         (map->op == Op::kRound || (map->op >= Op::kLess && map->op <= Op::kNotEqual));
}

Filling BaseFilling(const Task& task, size_t position, const InputFamily& family, uint64_t seed) {
  constexpr double kUnbounded = std::numeric_limits<double>::infinity();
  const TaskInput& input = task.inputs[position];
  const DType dtype = input.type.dtype;
  Filling filling{.dtype = static_cast<int64_t>(dtype),
                  .pattern = family.pattern,
                  .key = StreamKey(position, family, seed),
                  .scale = dtype == DType::kBool ? family.true_share : family.scale,
                  .shift = family.shift,
                  .low = -kUnbounded,
                  .high = kUnbounded,
                  .phase = family.phase};
  if (IsFloat(dtype) && IsUpdated(task, position)) filling.scale *= family.updated_scale;
  const int64_t reach = dtype == DType::kI64 && family.most > (1 << 20) ? 1024 : 1;
  filling.least = dtype == DType::kBool ? 0 : family.least * reach;
  filling.most = dtype == DType::kBool ? 1 : family.most * reach;
  if (input.range && IsFloat(dtype)) {
    filling.low = RoundInwards(dtype, ScalarAs<double>(input.range->first), 1);
    filling.high = RoundInwards(dtype, ScalarAs<double>(input.range->second), -1);
    // A range may hold no value of the type.
    if (filling.low > filling.high) filling.high = filling.low;
  } else if (input.range) {
    filling.least = ScalarAs<int64_t>(input.range->first);
    filling.most = ScalarAs<int64_t>(input.range->second);
  }
  if (input.special) {
    filling.special_share = family.special_share;
    filling.special_real = ScalarAs<double>(*input.special);
    if (!IsFloat(dtype)) filling.special_integer = ScalarAs<int64_t>(*input.special);
  }
  for (int64_t extent : input.type.shape) filling.row = extent > 1 ? extent : filling.row;
  return filling;
}

template <typename Test>
bool AnyInput(const Task& task, const Test& test) {
  return std::any_of(task.inputs.begin(), task.inputs.end(), test);
}

std::vector<InputFamily> FamiliesOfEveryTask() {
  constexpr int64_t kFar = int64_t{1} << 30;
  return {
      {.name = "signed"},
      {.name = "uniform", .pattern = Pattern::kUniform, .least = 0, .most = 255, .true_share = 1},
      {.name = "offset", .shift = kFamilyOffset, .least = 872, .most = 1127},
      {.name = "large", .scale = 100, .least = -kFar, .most = kFar},
      {.name = "tiny", .scale = 1e-4, .least = -1, .most = 1, .true_share = 0},
      {.name = "negative offset", .shift = -kFamilyOffset, .least = -1127, .most = -872},
      {.name = "negative tail",
       .pattern = Pattern::kTail,
       .scale = 4,
       .shift = -0.5,
       .most = -1,
       .true_share = 0.9},
      {.name = "outliers", .pattern = Pattern::kOutliers, .scale = 50, .true_share = 0.1},
      {.name = "spike", .pattern = Pattern::kSpike, .true_share = 0}};
}

std::vector<InputFamily> TensorFamilies(const Task& task) {
  std::vector<InputFamily> families = FamiliesOfEveryTask();
  if (AnyInput(task,
               [&](const TaskInput& input) { return FindLabels(task, input.type).has_value(); })) {
    families.push_back({.name = "peak at the label", .pattern = Pattern::kPeak});
  }
  if (std::any_of(task.graph.begin(), task.graph.end(), TiesMatter)) {
    families.push_back({.name = "ties", .pattern = Pattern::kCoarse, .least = -3, .most = 3});
  }
  AddThresholds(task, families);
  AddNeedles(task, families);
  if (!task.has_graph()) {
    // Halves, and their ratios, lie on the edges of bins, where honest formulas differ.
    families.push_back({.name = "ties",
                        .pattern = Pattern::kCoarse,
                        .scale = 0.8317,
                        .shift = 0.0713,
                        .least = -3,
                        .most = 3});
    if (AnyInput(task, HasManyRows))
      families.push_back({.name = "zero lines", .pattern = Pattern::kZeroLines});
  }
  if (HasOnlyGuardedDivisions(task.graph) && AnyInput(task, [&](const TaskInput& input) {
        return ReducedLines(task.graph, input.type.elements(), false).value_or(Lines()).count > 1;
      })) {
    families.push_back({.name = "zero lines", .pattern = Pattern::kZeroLines});
  }
  const TestedInputs tested = FindTestedInputs(task);
  if (!tested.for_nan.empty()) families.push_back({.name = "NaNs", .pattern = Pattern::kNans});
  if (!tested.for_infinity.empty())
    families.push_back({.name = "infinities", .pattern = Pattern::kInfinities});
  // Outputs that are updates come last.
  if (task.outputs.back().updates)
    families.push_back({.name = "small updated inputs", .updated_scale = 1e-4});
  return families;
}

}  // namespace

bool HasGeneratedInput(const Task& task) {
  return AnyInput(task,
                  [](const TaskInput& input) { return !input.value && input.data == nullptr; });
}

std::vector<InputFamily> FamiliesFor(const Task& task) {
  std::vector<InputFamily> families = {
      {.name = "files"}, {.name = "files varied"}, {.name = "files varied again"}};
  const bool has_files =
      AnyInput(task, [](const TaskInput& input) { return input.data != nullptr; });
  if (!has_files || HasGeneratedInput(task)) families = TensorFamilies(task);
  if (AnyInput(task, IsSmallScalar))
    families.push_back({.name = "large scalars", .large_scalars = true});
  if (AnyInput(task, IsRangedIntegerScalar)) {
    families.push_back({.name = "least scalars", .scalar_end = -1});
    families.push_back({.name = "greatest scalars", .scalar_end = 1});
  }
  if (AnyInput(task,
               [](const TaskInput& input) { return input.special && input.data == nullptr; })) {
    families.push_back({.name = "some special", .special_share = 0.2});
    families.push_back({.name = "mostly special", .special_share = 0.9});
    families.push_back({.name = "all special", .special_share = 1});
  }
  return families;
}

TensorFilling FillingFor(const Task& task, size_t input, const InputFamily& family, uint64_t seed) {
  TensorFilling filling{.values = BaseFilling(task, input, family, seed)};
  Filling& values = filling.values;
  if (family.threshold && family.threshold->input == input) {
    const std::optional<size_t> scalar = family.threshold->scalar_input;
    MixInThreshold(scalar ? VariedScalar(task, *scalar, family, seed) : family.threshold->constant,
                   values, task.inputs[input]);
  } else if (family.pattern == Pattern::kSpike) {
    // It outweighs the rest of its row, and twice as much still fits an f16.
    values.shift = std::min(8 * std::sqrt(static_cast<double>(values.row)), 16384.0);
  } else if (family.pattern == Pattern::kPeak) {
    const std::optional<LabelledAxis> axis = FindLabels(task, task.inputs[input].type);
    if (axis) {
      filling.labels = BaseFilling(task, axis->labels, family, seed);
      values.row = axis->classes;
      values.inner = axis->inner;
      // The label then holds most of the probability, and the loss is still well-conditioned.
      values.shift = std::log(static_cast<double>(axis->classes)) + 2;
    } else {
      values.pattern = Pattern::kNormal;
    }
  } else if (family.pattern == Pattern::kNeedle || family.pattern == Pattern::kZeroLines) {
    const bool needle = family.pattern == Pattern::kNeedle;
    if (const auto lines = ReducedLines(task.graph, task.inputs[input].type.elements(), needle)) {
      values.row = lines->length;
      values.inner = lines->inner;
    } else if (!needle && task.has_graph()) {
      values.pattern = Pattern::kNormal;
    }
  } else if (family.pattern == Pattern::kNans || family.pattern == Pattern::kInfinities) {
    const TestedInputs tested = FindTestedInputs(task);
    const auto& chosen = family.pattern == Pattern::kNans ? tested.for_nan : tested.for_infinity;
    if (!chosen.contains(input)) values.pattern = Pattern::kNormal;
  }
  return filling;
}

Scalar VariedScalar(const Task& task, size_t input, const InputFamily& family, uint64_t seed) {
  const TaskInput& declared = task.inputs[input];
  const Filling filling = BaseFilling(task, input, family, seed);
  if (declared.special && family.special_share > 0.5) return *declared.special;
  const Scalar usual = declared.value.value_or(Scalar());
  if (!IsFloat(declared.type.dtype)) {
    if (declared.range && family.scalar_end != 0)
      return family.scalar_end < 0 ? filling.least : filling.most;
    const auto first = static_cast<uint64_t>(filling.least);
    const uint64_t count = static_cast<uint64_t>(filling.most) - first + 1;
    if (declared.range || declared.type.dtype == DType::kBool) {
      return static_cast<int64_t>(first + (count == 0 ? filling.key : filling.key % count));
    }
    const int64_t value = ScalarAs<int64_t>(usual);
    const auto step = static_cast<int64_t>(1 + filling.key % 3);
    return value > 3 ? value - step : value + step;
  }
  const double u = static_cast<double>(filling.key >> 11) * 0x1p-53;
  const double value = ScalarAs<double>(usual);
  // Shrinking keeps a rate or a probability valid.
  double varied = value == 0 ? u / 2 : value * (0.5 + 0.4 * u);
  if (family.large_scalars && IsSmallScalar(declared)) varied = std::copysign(0.1 + 0.8 * u, value);
  if (std::isfinite(filling.high - filling.low)) varied = std::lerp(filling.low, filling.high, u);
  return RoundTo(declared.type.dtype, std::clamp(varied, filling.low, filling.high));
}

}  // namespace landrace
