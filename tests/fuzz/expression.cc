// The input is tried as an integer expression, and as the statements of `compute`.

#include <fmt/format.h>

#include <algorithm>
#include <optional>

#include "absl/strings/str_replace.h"
#include "task/files/task_file.h"
#include "task/formula.h"
#include "task/graph_rules.h"
#include "task/interpreter.h"
#include "task/mistake.h"
#include "task/sizes.h"
#include "task/source_text.h"
#include "tests/fuzz/properties.h"

namespace landrace::fuzz {
namespace {

// `n` is the run-time dim.
std::optional<proto::Extent> ExtentAt(const std::string& text, int64_t n) {
  try {
    return front::EvaluateExtent(text, 1, {{"n", n}, {"rows", 4}, {"cols", 6}}, "n");
  } catch (const front::Mistake& mistake) {
    RequireLine(mistake.ToStatus("size"), "size", text);
    return std::nullopt;
  }
}

bool CheckInteger(const std::string& text) {
  const std::optional<proto::Extent> extent = ExtentAt(text, 12);
  if (!extent) return false;
  for (const int64_t n : {int64_t{1}, int64_t{12}, int64_t{4097}, int64_t{1} << 40}) {
    const std::optional<int64_t> predicted =
        extent->has_formula() ? EvaluateFormula(extent->formula(), n) : extent->size();
    if (!predicted) continue;
    const std::optional<proto::Extent> direct = ExtentAt(text, n);
    Require(direct && direct->size() == *predicted, "a formula gives the value at every size");
  }
  return true;
}

bool IsQuickToInterpret(const Task& task) {
  return task.graph.size() < 200 &&
         std::all_of(task.graph.begin(), task.graph.end(),
                     [](const Node& node) { return node.type.elements() <= 1024; });
}

HostTensor CountingTensor(const TensorType& type) {
  HostTensor tensor{.type = type};
  for (int64_t k = 0; k < type.elements(); ++k) {
    if (IsFloat(type.dtype)) {
      tensor.reals.push_back(static_cast<double>(k - 3) / 2);
    } else {
      tensor.integers.push_back(type.dtype == DType::kBool ? k % 2 : k);
    }
  }
  return tensor;
}

bool CheckCompute(const std::string& statements) {
  const std::string text = fmt::format(
      "dims: {{rows: 4, cols: 6}}\noutputs: [y]\ninputs:\n  x: f32[rows, cols]\n  w: f16[cols]\n"
      "  image: f32[1, 2, 4, 4]\n  mask: bool[rows, cols]\n"
      "  labels: {{type: 'i64[rows]', range: [0, 5]}}\ncompute: |2\n  {}\n",
      absl::StrReplaceAll(statements, {{"\n", "\n  "}}));
  const absl::StatusOr<Task> task = ParseTask(text, "t.yaml");
  if (!task.ok()) {
    RequireLine(task.status(), "t.yaml", text);
    return false;
  }
  RequireOk(rules::Validate(*task), "an accepted program keeps the graph's rules");
  if (!IsQuickToInterpret(*task)) return true;
  std::vector<HostTensor> inputs;
  for (const TaskInput& input : task->inputs) inputs.push_back(CountingTensor(input.type));
  const HostTensor y = Interpret(*task, inputs).at(0);
  Require(std::ssize(y.reals) + std::ssize(y.integers) == task->outputs[0].type.elements(),
          "the output has as many elements as its type");
  return true;
}

}  // namespace

bool CheckExpression(std::string_view bytes) {
  // Only such text gets past the YAML reader.
  const std::string text = absl::StrReplaceAll(front::AsUtf8(std::string(bytes)), {{"\r", "\n"}});
  const bool integer = CheckInteger(text);
  return CheckCompute(text) || integer;
}

}  // namespace landrace::fuzz
