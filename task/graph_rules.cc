#include "task/graph_rules.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "absl/strings/ascii.h"
#include "task/compiler_options.h"
#include "task/headers.h"
#include "task/mistake.h"
#include "task/size_rules.h"
#include "task/user_kernels.h"

namespace landrace::rules {
namespace {

void Demand(bool holds, const char* rule) {
  if (!holds) front::Fail(rule);
}

bool Suits(const Scalar& value, DType dtype) {
  if (IsFloat(dtype)) return std::holds_alternative<double>(value);
  const int64_t* integer = std::get_if<int64_t>(&value);
  if (integer == nullptr) return false;
  if (dtype == DType::kBool) return *integer == 0 || *integer == 1;
  return dtype == DType::kI64 || *integer == static_cast<int32_t>(*integer);
}

bool UsesOnly(const Index& index, const Shape& extents) {
  return std::all_of(index.terms().begin(), index.terms().end(), [&](const Index::Term& term) {
    if (term.numerator) return UsesOnly(*term.numerator, extents);
    return term.variable >= 0 && term.variable < std::ssize(extents) &&
           term.max == extents[term.variable] - 1;
  });
}

Shape ShapeAfterFolding(Shape shape, const std::vector<int>& axes) {
  Demand(!axes.empty(), "it has no axes");
  int previous = -1;
  for (int axis : axes) {
    Demand(axis > previous && axis < std::ssize(shape), "its axes are out of order or range");
    shape[axis] = 1;
    previous = axis;
  }
  return shape;
}

struct NodeRules {
  const Task& task;
  const Node& node;

  const TensorType& operand(size_t k) const { return task.graph[node.operands[k]].type; }

  void Takes(size_t count) const {
    Demand(node.operands.size() == count, "it has the wrong number of operands");
  }

  void Gives(const TensorType& type) const {
    Demand(node.type == type, "its type does not follow from its operands");
  }

  void FoldsNumbers() const {
    Demand(!IsHalfWidth(operand(0).dtype) && operand(0).dtype != DType::kBool,
           "it folds f16, bf16 or bool");
  }

  void operator()(const Input& input) const {
    Takes(0);
    Demand(input.position >= 0 && input.position < std::ssize(task.inputs), "it names no input");
    Demand(node.type == task.inputs[input.position].type, "its type is not its input's");
  }

  void operator()(const Constant& constant) const {
    Takes(0);
    Demand(Suits(constant.value, node.type.dtype), "its value is not of its type");
  }

  void operator()(const Iota&) const {
    Takes(0);
    Demand(node.type.dtype == DType::kI64 && node.type.shape.size() == 1, "it is not i64[n]");
  }

  void operator()(const Map& map) const {
    Takes(Arity(map.op));
    const TensorType& last = operand(node.operands.size() - 1);
    if (map.op == Op::kCast) return Gives({node.type.dtype, last.shape});
    Demand(Accepts(map.op, last.dtype), "its operation does not take this type");
    for (size_t k = 0; k < node.operands.size(); ++k) {
      const DType dtype = map.op == Op::kWhere && k == 0 ? DType::kBool : last.dtype;
      Demand(operand(k) == TensorType{dtype, last.shape}, "its operands differ in type or shape");
    }
    Gives({IsComparison(map.op) ? DType::kBool : last.dtype, last.shape});
  }

  void operator()(const View& view) const {
    Takes(1 + view.gather_extents.size());
    Gives({operand(0).dtype, node.type.shape});
    Demand(Suits(view.fill, node.type.dtype), "its fill is not of its type");
    Demand(view.index.size() == operand(0).shape.size(), "its index has the wrong rank");
    Shape extents = node.type.shape;
    for (size_t k = 1; k < node.operands.size(); ++k) {
      const bool integer = operand(k).dtype == DType::kI32 || operand(k).dtype == DType::kI64;
      Demand(integer && operand(k).shape == node.type.shape && view.gather_extents[k - 1] > 0,
             "it gathers by something other than integers of its own shape");
      extents.push_back(view.gather_extents[k - 1]);
    }
    for (const auto* list : {&view.index, &view.mask}) {
      for (const Index& index : *list) Demand(UsesOnly(index, extents), "it has a stray variable");
    }
    Demand(MissingMask(view, operand(0).shape).empty(), "it may read outside its source");
    CheckAddress(view, operand(0).shape);
  }

  void operator()(const Reduce& reduce) const {
    Takes(1);
    FoldsNumbers();
    Gives({IsArgCombiner(reduce.combiner) ? DType::kI64 : operand(0).dtype,
           ShapeAfterFolding(operand(0).shape, reduce.axes)});
  }

  void operator()(const Scan& scan) const {
    Takes(1);
    FoldsNumbers();
    Demand(scan.combiner < Combiner::kArgMin, "it scans by an arg-reduction");
    Demand(scan.axis >= 0 && scan.axis < std::ssize(node.type.shape), "its axis is out of range");
    Gives(operand(0));
  }

  void operator()(const Contract& contract) const {
    Takes(2);
    FoldsNumbers();
    Demand(operand(0) == operand(1), "its operands differ in type or shape");
    Gives({operand(0).dtype, ShapeAfterFolding(operand(0).shape, contract.axes)});
  }
};

bool IsKnown(DType dtype) { return dtype >= DType::kF64 && dtype <= DType::kBool; }

void CheckNodes(const Task& task) {
  Demand(std::ssize(task.graph) <= kMaxNodes, "the graph has too many nodes");
  std::set<std::string> seen;
  int64_t elements = 0;
  for (NodeId id = 0; id < std::ssize(task.graph); ++id) {
    const Node& node = task.graph[id];
    try {
      Demand(IsKnown(node.type.dtype) && Fits(node.type.shape, kMaxNodeElements),
             "its type is malformed");
      CountElements(node, elements);
      Demand(node.name.empty() || IsIdentifier(node.name), "its name is not an identifier");
      for (NodeId operand : node.operands) {
        Demand(operand >= 0 && operand < id, "an operand is not an earlier node");
      }
      std::visit(NodeRules{task, node}, node.kind);
      Demand(seen.insert(NodeKey(node)).second, "it repeats an earlier node");
    } catch (const front::Mistake& mistake) {
      front::Fail(fmt::format("node {}: {}", id, mistake.what()));
    }
  }
}

void CheckInput(const TaskInput& input) {
  const DType dtype = input.type.dtype;
  Demand(IsKnown(dtype) && Fits(input.type.shape, kMaxStoredElements), "an input is malformed");
  Demand(!input.value || (input.type.shape.empty() && Suits(*input.value, dtype)),
         "an input's value does not suit its type");
  Demand(!input.special || Suits(*input.special, dtype), "a special value does not suit its type");
  Demand(!input.data || (!input.value && std::ssize(*input.data) == input.type.bytes()),
         "an input's data does not suit its type");
  Demand(!input.layout || (input.layout->shape.size() == input.layout->strides.size() &&
                           Fits(input.layout->shape, kMaxStoredElements)),
         "an input's layout is malformed");
  if (!input.range) return;
  const auto& [low, high] = *input.range;
  Demand(Suits(low, dtype) && Suits(high, dtype) && low <= high, "an input's range is malformed");
}

void CheckOutputNode(const Task& task, const TaskOutput& output) {
  Demand(output.node >= 0 && output.node < std::ssize(task.graph), "an output names no node");
  const TensorType& value = task.graph[output.node].type;
  const DType dtype = output.type.dtype;
  Demand(output.type.shape == value.shape &&
             (dtype == value.dtype || (IsFloat(dtype) && IsFloat(value.dtype))),
         "an output's type does not suit its node");
}

void CheckOutput(const Task& task, const TaskOutput& output) {
  Demand(IsKnown(output.type.dtype) && Fits(output.type.shape, kMaxStoredElements),
         "an output is malformed");
  if (task.has_graph()) CheckOutputNode(task, output);
  if (!output.updates) return;
  Demand(*output.updates >= 0 && *output.updates < std::ssize(task.inputs),
         "an update names no input");
  const TaskInput& input = task.inputs[*output.updates];
  Demand(input.name == output.name && input.type == output.type && !input.value,
         "an update differs from its input");
}

void CheckNames(const Task& task) {
  std::set<std::string> names;
  std::set<int> updated;
  const auto claim = [&](const std::string& name) {
    Demand(IsIdentifier(name), "a name is not an identifier");
    Demand(names.insert(name).second, "a name is used twice");
  };
  for (const auto& dim : task.dims) claim(dim.first);
  Demand(!task.run_time || task.dims.contains(task.run_time->name()), "its run-time dim is no dim");
  for (const TaskInput& input : task.inputs) claim(input.name);
  for (const TaskOutput& output : task.outputs) {
    if (!output.updates) claim(output.name);
    Demand(!output.updates || updated.insert(*output.updates).second, "an update is repeated");
  }
}

void CheckAllAreUsed(const Task& task) {
  std::vector<bool> used(task.graph.size());
  for (const TaskOutput& output : task.outputs) used[output.node] = true;
  for (size_t id = task.graph.size(); id-- > 0;) {
    Demand(used[id] || task.graph[id].as<Input>() != nullptr, "a node feeds no output");
    for (NodeId operand : task.graph[id].operands) used[operand] = true;
  }
}

void CheckUserCode(const Task& task) {
  Demand(task.has_graph() || task.graph.empty(), "it has both a graph and a reference");
  const auto check_headers = [](const auto& headers) {
    for (const proto::SourceFile& header : headers) {
      Demand(IsHeaderName(header.name()), "a header's name is not a plain relative path");
    }
  };
  check_headers(task.headers);
  for (const auto* files : {&task.references, &task.starts}) {
    for (const proto::KernelFile& file : *files) check_headers(file.headers());
  }
  std::set<proto::Target> targets;
  for (const proto::KernelFile& reference : task.references) {
    Demand(targets.insert(TargetOfFile(reference.file().name())).second,
           "it has two references for one target");
  }
  for (const std::string& option : task.options) front::CheckCompilerOption(option);
}

std::string ScalarKey(const Scalar& value) {
  return std::visit([](auto number) { return fmt::format("{}", number); }, value);
}

struct KindKey {
  std::string operator()(const Input& input) const { return std::to_string(input.position); }
  std::string operator()(const Constant& constant) const { return ScalarKey(constant.value); }
  std::string operator()(const Iota&) const { return ""; }
  std::string operator()(const Map& map) const { return std::string(OpName(map.op)); }
  std::string operator()(const View& view) const {
    std::string key =
        fmt::format("{};{}", ScalarKey(view.fill), fmt::join(view.gather_extents, ","));
    for (const auto* list : {&view.index, &view.mask}) {
      key += ';';
      for (const Index& index : *list) {
        key += index.ToString([](int id) { return fmt::format("v{}", id); }) + ',';
      }
    }
    return key;
  }
  std::string operator()(const Reduce& reduce) const {
    return fmt::format("{} {}", CombinerName(reduce.combiner), fmt::join(reduce.axes, ","));
  }
  std::string operator()(const Scan& scan) const {
    return fmt::format("{} {}", CombinerName(scan.combiner), scan.axis);
  }
  std::string operator()(const Contract& contract) const {
    return fmt::format("{} {}", contract.allow_tf32, fmt::join(contract.axes, ","));
  }
};

}  // namespace

int Arity(Op op) {
  if (op == Op::kWhere) return 3;
  const bool unary =
      op <= Op::kRound || op == Op::kNeg || op == Op::kAbs || op == Op::kNot || op == Op::kCast;
  return unary ? 1 : 2;
}

bool IsComparison(Op op) { return op >= Op::kLess && op <= Op::kNotEqual; }

bool Accepts(Op op, DType dtype) {
  if (IsHalfWidth(dtype)) return false;
  if (op <= Op::kFmod) return IsFloat(dtype);
  if (op <= Op::kMax) return dtype != DType::kBool;
  if (op <= Op::kShiftRight) return dtype != DType::kBool && !IsFloat(dtype);
  return op > Op::kXor || !IsFloat(dtype);
}

bool IsIdentifier(std::string_view name) {
  return !name.empty() && !absl::ascii_isdigit(name[0]) &&
         std::all_of(name.begin(), name.end(),
                     [](char c) { return absl::ascii_isalnum(c) || c == '_'; });
}

bool Fits(const Shape& shape, int64_t limit) {
  for (int64_t size : shape) {
    if (size < 1 || size > limit) return false;
    limit /= size;
  }
  return std::ssize(shape) <= kMaxRank;
}

std::vector<Index> MissingMask(const View& view, const Shape& source) {
  std::vector<Index> missing;
  for (size_t axis = 0; axis < source.size(); ++axis) {
    for (const Index& room : {view.index[axis], source[axis] - 1 - view.index[axis]}) {
      const auto implies = [&](const Index& mask) { return (room - mask).min() >= 0; };
      if (room.min() < 0 && std::none_of(view.mask.begin(), view.mask.end(), implies)) {
        missing.push_back(room);
      }
    }
  }
  return missing;
}

std::string NodeKey(const Node& node) {
  return fmt::format("{} {} ({}) {}", node.kind.index(), node.type.ToString(),
                     fmt::join(node.operands, ","), std::visit(KindKey{}, node.kind));
}

absl::Status Validate(const Task& task) {
  try {
    Demand(!task.outputs.empty(), "it has no outputs");
    for (const auto& bound : {task.tolerance.l2, task.tolerance.element}) {
      Demand(!bound || (*bound >= 0 && *bound < 1e300), "a tolerance is negative or not finite");
    }
    for (const TaskInput& input : task.inputs) CheckInput(input);
    CheckNodes(task);
    for (const TaskOutput& output : task.outputs) CheckOutput(task, output);
    CheckTensorSizes(task);
    CheckNames(task);
    CheckUserCode(task);
    if (task.has_graph()) CheckAllAreUsed(task);
  } catch (const front::Mistake& mistake) {
    return absl::InvalidArgumentError(fmt::format("malformed task: {}", mistake.what()));
  }
  return absl::OkStatus();
}

}  // namespace landrace::rules
