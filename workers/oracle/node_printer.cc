#include "workers/oracle/node_printer.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cctype>

namespace landrace {
namespace {

// As bits, which every compiler reads alike, infinities and NaN included.
std::string ScalarText(DType dtype, const Scalar& value) {
  if (!IsFloat(dtype)) {
    return fmt::format("(i64){:#x}UL", static_cast<uint64_t>(std::get<int64_t>(value)));
  }
  return fmt::format("as_double({:#x}UL)", std::bit_cast<uint64_t>(std::get<double>(value)));
}

// In these forms, {0} and {1} are the operands and {2} is the result's type.
std::string_view IntegerForm(Op op, DType dtype) {
  const bool narrow = dtype == DType::kI32;
  // clang-format off
  switch (op) {
    case Op::kNeg: return "wrap({2}, -(u64){0})";
    case Op::kAbs: return "wrap({2}, {0} < 0 ? -(u64){0} : (u64){0})";
    case Op::kAdd: return "wrap({2}, (u64){0} + (u64){1})";
    case Op::kSub: return "wrap({2}, (u64){0} - (u64){1})";
    case Op::kMul: return "wrap({2}, (u64){0} * (u64){1})";
    case Op::kMin: return "{0} < {1} ? {0} : {1}";
    case Op::kMax: return "{0} > {1} ? {0} : {1}";
    case Op::kFloorDiv: return "floor_divide({2}, {0}, {1})";
    case Op::kMod: return "floor_remainder({0}, {1})";
    case Op::kShiftLeft: return narrow ? "wrap({2}, (u64){0} << ({1} & 31))"
                                       : "(i64)((u64){0} << ({1} & 63))";
    case Op::kShiftRight: return narrow ? "{0} >> ({1} & 31)" : "{0} >> ({1} & 63)";
    case Op::kNot: return dtype == DType::kBool ? "{0} ^ 1" : "~{0}";
    case Op::kAnd: return "{0} & {1}";
    case Op::kOr: return "{0} | {1}";
    default: return "{0} ^ {1}";
  }
  // clang-format on
}

// Empty for a function that C has under the operation's own name.
std::string_view RealForm(Op op) {
  // clang-format off
  switch (op) {
    case Op::kRsqrt: return "1 / sqrt({0})";
    case Op::kRound: return "rint({0})";
    case Op::kDiv: return "{0} / {1}";
    case Op::kNeg: return "-{0}";
    case Op::kAbs: return "fabs({0})";
    case Op::kAdd: return "{0} + {1}";
    case Op::kSub: return "{0} - {1}";
    case Op::kMul: return "PRODUCT({0}, {1})";
    case Op::kMin: return "least_real({0}, {1})";
    case Op::kMax: return "most_real({0}, {1})";
    default: return "";
  }
  // clang-format on
}

std::string_view CastForm(DType from, DType to) {
  if (to == DType::kBool) return "{0} != 0";
  if (!IsFloat(to)) return IsFloat(from) ? "to_integer({2}, {0})" : "wrap({2}, (u64){0})";
  return to == DType::kF32 && !IsFloat(from) ? "(double)(float){0}" : "round_to({2}, (double){0})";
}

std::string_view ComparisonForm(Op op) {
  if (op == Op::kLess) return "{0} < {1}";
  if (op == Op::kLessEqual) return "{0} <= {1}";
  return op == Op::kEqual ? "{0} == {1}" : "{0} != {1}";
}

// No partial sum of the index is further from 0.
int64_t ReachOf(const Index& index) {
  int64_t reach = std::abs(index.constant());
  int64_t within = 0;
  for (const Index::Term& term : index.terms()) {
    reach += std::abs(term.coefficient) * std::max(-term.min, term.max);
    if (term.numerator) within = std::max({within, ReachOf(*term.numerator), term.divisor});
  }
  return std::max(reach, within);
}

// A GPU is several times faster with an int, above all at dividing.
bool AddressesFitAnInt(const Graph& graph, const Node& node) {
  const View* view = node.as<View>();
  if (view == nullptr || !view->gather_extents.empty()) return false;
  const auto fits = [](const Index& index) { return ReachOf(index) < INT32_MAX; };
  return std::ranges::all_of(node.type.shape, fits) && std::ranges::all_of(view->index, fits) &&
         std::ranges::all_of(view->mask, fits) &&
         fits(Flatten(view->index, graph[node.operands[0]].type.shape));
}

}  // namespace

std::string IndexText(const Index& index) {
  return index.ToString([](int id) { return fmt::format("i{}", id); });
}

std::string DialectType(DType dtype) {
  std::string name(DTypeName(dtype));
  for (char& c : name) c = static_cast<char>(std::toupper(c));
  return name;
}

std::string ValueType(DType dtype) { return IsFloat(dtype) ? "double" : "i64"; }

std::string NodePrinter::Narrowed(DType dtype, const std::string& value) const {
  if (!plain_ || !IsFloat(dtype)) return value;
  return fmt::format("narrowed(t->how, {}, {})", DialectType(dtype), value);
}

std::string NodePrinter::Halved(NodeId id, const std::string& value) const {
  if (!plain_ || !sensitivity_.may_be_halved(id)) return value;
  return fmt::format("halved(t->how, {}, {})", id, value);
}

std::string NodePrinter::Shaken(NodeId id, const std::string& value) const {
  const Node& node = task_.graph[id];
  const auto* contract = node.as<Contract>();
  if (!plain_ || contract == nullptr || !contract->allow_tf32 || node.type.dtype != DType::kF32)
    return value;
  const int64_t terms = task_.graph[node.operands[0]].type.elements() / node.type.elements();
  return fmt::format("shaken(t->how, {}.0, {})", terms, value);
}

std::string NodePrinter::Load(NodeId id, const std::string& position) const {
  const DType dtype = task_.graph[id].type.dtype;
  if (stored_.contains(id)) {
    return Halved(
        id, Shaken(id, fmt::format("{}({}[{}L + ({})])", IsFloat(dtype) ? "as_double" : "(i64)",
                                   store(), stored_.at(id), position)));
  }
  const int input = task_.graph[id].as<Input>()->position;
  if (task_.inputs[input].value) return fmt::format("t->input{}", input);
  return fmt::format("load_{}({}, t->input{}, {})", IsFloat(dtype) ? "real" : "integer",
                     DialectType(dtype), input, position);
}

std::string NodePrinter::Read(NodeId id, const std::vector<Index>& index) {
  const Node& node = task_.graph[id];
  const DType dtype = node.type.dtype;
  const std::string position = IndexText(Flatten(index, node.type.shape));
  if (InMemory(id)) return Load(id, position);
  if (const auto* constant = node.as<Constant>()) {
    return Halved(id, Narrowed(dtype, ScalarText(dtype, constant->value)));
  }
  return node.as<Iota>() != nullptr ? fmt::format("(i64)({})", position) : Compute(id, index);
}

std::string NodePrinter::Compute(NodeId id, const std::vector<Index>& index) {
  called_.insert(id);
  std::string call = fmt::format("{}{}(t", plain_ ? "plain" : "node", id);
  for (const Index& axis : index) call += ", " + IndexText(axis);
  return call + ")";
}

std::string NodePrinter::Term(NodeId id, const Index& position) {
  const Node& node = task_.graph[id];
  const std::vector<Index> result =
      Unflatten(Index::Variable(0, node.type.elements()), node.type.shape);
  std::string a = Factor(id, 0, result, position);
  return node.as<Contract>() == nullptr ? a : Product(id, a, Factor(id, 1, result, position));
}

std::string NodePrinter::Factor(NodeId id, int operand, std::vector<Index> index,
                                const Index& position) {
  const Node& node = task_.graph[id];
  const TensorType& source = task_.graph[node.operands[0]].type;
  const auto* contract = node.as<Contract>();
  const std::vector<int>& axes = contract != nullptr ? contract->axes : node.as<Reduce>()->axes;
  Shape folded;
  for (int axis : axes) folded.push_back(source.shape[axis]);
  const std::vector<Index> within = Unflatten(position, folded);
  for (size_t k = 0; k < axes.size(); ++k) index[axes[k]] = within[k];

  std::string value = Read(node.operands[operand], index);
  const bool tf32 = contract != nullptr && contract->allow_tf32 && IsFloat(source.dtype);
  return plain_ && tf32 ? fmt::format("round_to_bits({}, 10, -126)", value) : value;
}

std::string NodePrinter::Product(NodeId id, const std::string& a, const std::string& b) const {
  const DType dtype = task_.graph[id].type.dtype;
  if (IsFloat(dtype)) return Narrowed(dtype, fmt::format("{} * {}", a, b));
  return fmt::format("wrap({}, (u64){} * (u64){})", DialectType(dtype), a, b);
}

std::string NodePrinter::Functions() {
  // A function calls only those of earlier nodes, so going backwards finds them all.
  std::vector<std::string> functions;
  for (auto id = static_cast<NodeId>(task_.graph.size()); id-- > 0;) {
    if (called_.contains(id)) functions.push_back(Function(id));
  }
  return fmt::format("{}", fmt::join(functions.rbegin(), functions.rend(), ""));
}

std::string NodePrinter::Function(NodeId id) {
  const Node& node = task_.graph[id];
  std::string parameters;
  const char* type = AddressesFitAnInt(task_.graph, node) ? "int" : "i64";
  for (size_t k = 0; k < node.type.shape.size(); ++k)
    parameters += fmt::format(", {} i{}", type, k);
  return fmt::format("FUNCTION {} {}{}(const Context* t{}) {{\n{}}}\n", ValueType(node.type.dtype),
                     plain_ ? "plain" : "node", id, parameters,
                     node.as<View>() != nullptr ? ViewBody(id) : MapBody(id));
}

std::string NodePrinter::ViewBody(NodeId id) {
  const Node& node = task_.graph[id];
  const View& view = *node.as<View>();
  const auto fill = [&] {
    return Narrowed(node.type.dtype, ScalarText(node.type.dtype, view.fill));
  };
  std::string body;
  for (size_t k = 0; k < view.gather_extents.size(); ++k) {
    body += fmt::format("  const i64 i{0} = {1};\n  if (i{0} < 0 || i{0} >= {2}) return {3};\n",
                        node.type.shape.size() + k,
                        Read(node.operands[k + 1], AxisVariables(node.type.shape)),
                        view.gather_extents[k], fill());
  }
  const NodeId source = node.operands[0];
  if (view.mask.empty()) return body + fmt::format("  return {};\n", Read(source, view.index));
  std::vector<std::string> conditions;
  for (const Index& mask : view.mask)
    conditions.push_back(fmt::format("({} < 0)", IndexText(mask)));
  body += fmt::format("  const bool outside = {};\n", fmt::join(conditions, " | "));
  const Shape& shape = task_.graph[source].type.shape;
  if (!InMemory(source))
    return body + fmt::format("  return outside ? {} : {};\n", fill(), Read(source, view.index));
  // Without a branch, several such loads can be under way at once.
  return body + fmt::format("  const {} value = {};\n  return outside ? {} : value;\n",
                            ValueType(node.type.dtype),
                            Load(source, "outside ? 0 : " + IndexText(Flatten(view.index, shape))),
                            fill());
}

// The maps that feed a map share its index, so one function holds each of them once.
std::string NodePrinter::MapBody(NodeId root) {
  const auto inlined = [&](NodeId id) {
    return id == root || (task_.graph[id].as<Map>() != nullptr && !stored_.contains(id));
  };
  std::set<NodeId> used = {root};
  for (NodeId id = root; id >= 0; --id) {
    const std::vector<NodeId>& operands = task_.graph[id].operands;
    if (used.contains(id) && inlined(id)) used.insert(operands.begin(), operands.end());
  }
  const std::vector<Index> index = AxisVariables(task_.graph[root].type.shape);
  std::string body;
  for (NodeId id : used) {
    body += fmt::format("  const {} v{} = {};\n", ValueType(task_.graph[id].type.dtype), id,
                        inlined(id) ? Halved(id, Operation(id)) : Read(id, index));
  }
  return body + fmt::format("  return v{};\n", root);
}

std::string NodePrinter::Operation(NodeId id) const {
  const Node& node = task_.graph[id];
  const Op op = node.as<Map>()->op;
  const DType from = task_.graph[node.operands[0]].type.dtype;
  std::vector<std::string> operands;
  for (NodeId operand : node.operands) operands.push_back(fmt::format("v{}", operand));
  if (op == Op::kWhere) return fmt::format("{} ? {} : {}", operands[0], operands[1], operands[2]);

  const bool compares = op >= Op::kLess && op <= Op::kNotEqual;
  if (plain_ && sensitivity_.jumps(id) && op != Op::kEqual && op != Op::kNotEqual) {
    const size_t k = sensitivity_.discrete(node.operands[0]) ? 1 : 0;
    const std::string pushed =
        fmt::format("pushed(t->how, {}, {}, {})", DialectType(from),
                    sensitivity_.single_rounding(node.operands[k]), operands[k]);
    // Equal operands are as a rule one value, such as a row's maximum, and stay equal.
    operands[k] = compares
                      ? fmt::format("({0} == {1} ? {0} : {2})", operands[0], operands[1], pushed)
                      : pushed;
  }
  std::string_view form;
  if (op == Op::kCast) {
    form = CastForm(from, node.type.dtype);
  } else if (compares) {
    form = ComparisonForm(op);
  } else if (IsFloat(from)) {
    return RealOperation(id, operands);
  } else {
    form = IntegerForm(op, from);
  }
  return fmt::format(fmt::runtime(form), operands.front(), operands.back(),
                     DialectType(node.type.dtype));
}

std::string NodePrinter::RealOperation(NodeId id, const std::vector<std::string>& operands) const {
  const DType dtype = task_.graph[id].type.dtype;
  const Op op = task_.graph[id].as<Map>()->op;
  if (plain_ && (op == Op::kAdd || op == Op::kSub)) {
    return fmt::format("add(t->how, {}, {}, {}{})", DialectType(dtype), operands[0],
                       op == Op::kSub ? "-" : "", operands[1]);
  }
  if (plain_ && sensitivity_.may_use_reciprocal(id)) {
    return Narrowed(
        dtype,
        fmt::format("(t->how.half_type != 0 && t->how.halved == {0} ? {1} * {2} : {1} / {3})", id,
                    operands[0], Halved(id, "1 / " + operands[1]), operands[1]));
  }
  if (plain_ && (op == Op::kTanh || op == Op::kErf)) {
    return Narrowed(dtype, fmt::format("roughened(t->how, {}, {}({}))", DialectType(dtype),
                                       OpName(op), operands[0]));
  }
  const std::string_view form = RealForm(op);
  return Narrowed(dtype, form.empty()
                             ? fmt::format("{}({})", OpName(op), fmt::join(operands, ", "))
                             : fmt::format(fmt::runtime(form), operands.front(), operands.back()));
}

}  // namespace landrace
