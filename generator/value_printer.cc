#include "generator/value_printer.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cctype>

#include "generator/fused_functions.h"

namespace landrace {
namespace {

constexpr size_t kLongestInlineText = 56;

bool IsWord(const std::string& text) {
  return std::all_of(text.begin(), text.end(),
                     [](unsigned char c) { return std::isalnum(c) || c == '_' || c == '.'; });
}

}  // namespace

ValuePrinter::ValuePrinter(KernelWriter& out, const Layout& layout)
    : out_(out), layout_(layout), program_(layout.stage.program), uses_(program_.size()) {
  for (ValueId id : program_.Reachable(layout.stage.roots())) {
    for (ValueId operand : program_[id].operands) ++uses_[operand];
  }
  for (ValueId root : layout.stage.roots()) ++uses_[root];
}

Expression ValuePrinter::Declare(ValueId id, const Expression& expression) {
  const Value& value = program_[id];
  if (IsWord(expression.text) || value.kind == Value::Kind::kConstant) return expression;
  const bool position = value.kind == Value::Kind::kPosition;
  std::string hint = value.name.empty() ? (position ? "position" : "t") : value.name;
  if (value.kind == Value::Kind::kLoad) hint = out_.storage().home(value.node).name + "_value";
  const std::string name = out_.Fresh(hint);
  out_.Line(fmt::format("const {} {} = {};",
                        position ? out_.index_type() : out_.dialect().Type(value.type), name,
                        expression.text));
  out_.Bind(id, name);
  return name;
}

Expression ValuePrinter::Print(ValueId id) {
  if (const Expression* known = out_.Find(id)) return *known;
  const Value& value = program_[id];
  Expression expression = Compute(id);
  if (value.kind == Value::Kind::kLoop) out_.Bind(id, expression);
  const bool inlined = uses_[id] <= 1 && value.name.empty() &&
                       value.kind != Value::Kind::kPosition &&
                       expression.text.size() <= kLongestInlineText;
  return inlined ? expression : Declare(id, expression);
}

std::string ValuePrinter::PrintNamed(ValueId id) {
  return Declare(id, Print(id)).Within(Expression::Binding::kAtom);
}

Expression ValuePrinter::Compute(ValueId id) {
  const Value& value = program_[id];
  Dialect& dialect = out_.dialect();
  switch (value.kind) {
    case Value::Kind::kConstant:
      return PrintLiteral(dialect, value.type, value.constant);
    case Value::Kind::kScalarInput:
      return dialect.Widen(out_.Parameter(out_.storage().homes.at(value.node), false),
                           out_.storage().home(value.node).type.dtype);
    case Value::Kind::kIndex:
      return Converted(Print(value.index), DType::kI32, DType::kI64);
    case Value::Kind::kCondition:
      return {PrintMask(value.mask), Expression::Binding::kLoose};
    case Value::Kind::kPosition:
      return {fmt::format("{0} < 0 || {0} >= {1} ? 0 : {0}", PrintNamed(value.operands[0]),
                          value.extent),
              Expression::Binding::kLoose};
    case Value::Kind::kLoad:
      return PrintLoad(id);
    case Value::Kind::kLoop:
      return PrintLoop(value);
    case Value::Kind::kProduct:
      return fmt::format("tile_memory[{}]", Print(value.index).text);
    default:  // The Fold family's printer has bound every fold and scan by now.
      if (const auto fused = layout_.fast_math ? FindFusedFunction(program_, id) : std::nullopt) {
        dialect.Use(fused->name);
        return fmt::format("{}({})", fused->name, Print(fused->argument).text);
      }
      std::vector<Expression> operands;
      operands.reserve(value.operands.size());
      for (ValueId operand : value.operands) operands.push_back(Print(operand));
      return PrintOperation(dialect, value, program_[value.operands.back()].type, operands,
                            layout_.fast_math);
  }
}

Expression ValuePrinter::PrintLoad(ValueId id) {
  const Value& load = program_[id];
  const auto read = layout_.patches.reads.find(id);
  if (read != layout_.patches.reads.end() && loaded.contains(read->second.patch)) {
    const int patch = read->second.patch;
    return out_.dialect().ReadSlot(loaded.at(patch), layout_.patches.patches[patch].chunks,
                                   Print(read->second.slot).Within(Expression::Binding::kProduct));
  }
  const std::string tensor = out_.Parameter(out_.storage().homes.at(load.node), false);
  const std::string element =
      out_.dialect().Widen(fmt::format("{}[{}]", tensor, Print(load.index).text),
                           out_.storage().home(load.node).type.dtype);
  const std::string needed = PrintMask(load.mask);
  if (needed.empty()) return element;
  return {fmt::format("{} ? {} : 0", needed, element), Expression::Binding::kLoose};
}

void ValuePrinter::Loop(int counter, int64_t trips, bool unrolled, const KernelWriter::Body& body) {
  if (unrolled) out_.Line("#pragma unroll");
  out_.Scope(fmt::format("for ({0} {1} = 0; {1} < {2}; ++{1})", out_.index_type(),
                         VariableName(counter), trips),
             body);
}

Expression ValuePrinter::PrintLoop(const Value& loop) {
  VariableSet counters;
  for (const auto& counter : loop.loops) counters.insert(counter.first);
  const ValueId term = loop.operands[0];
  Hoist({term}, counters);

  Dialect& dialect = out_.dialect();
  const DType type = program_[term].type;
  const bool arg = IsArgCombiner(loop.combiner);
  const std::string total = out_.Fresh(arg || loop.name.empty() ? "total" : loop.name);
  const std::string place = arg ? out_.Fresh(loop.name.empty() ? "place" : loop.name) : "";
  out_.Line(fmt::format("{} {} = {};", dialect.Type(type), total,
                        PrintNeutral(dialect, loop.combiner, type).text));
  if (arg) out_.Line(fmt::format("{} {} = 0;", dialect.Type(loop.type), place));

  const bool unrolled = IsUnrolled(program_, loop);
  const std::function<void(size_t)> nest = [&](size_t depth) {
    if (depth < loop.loops.size()) {
      Loop(loop.loops[depth].first, loop.loops[depth].second, unrolled, [&] { nest(depth + 1); });
    } else if (arg) {
      const std::string challenger = PrintNamed(term);
      out_.Line(fmt::format("if ({}) {} = {}, {} = {};",
                            PrintBeats(loop.combiner, type, challenger, total), total, challenger,
                            place, Print(loop.index).text));
    } else {
      const Expression next = PrintCombination(dialect, loop.combiner, type, total, Print(term));
      out_.Line(fmt::format("{} = {};", total, next.text));
    }
  };
  nest(0);
  return arg ? place : total;
}

std::string ValuePrinter::VariableName(int variable) {
  if (variable >= kFirstDataVariable) return PrintNamed(variable - kFirstDataVariable);
  if (variable >= kFirstLoopVariable) return fmt::format("k{}", variable - kFirstLoopVariable);
  if (variable == kSizeVariable) return out_.RunTimeSize();
  constexpr std::array kNames = {"row",  "column", "e",        "band",
                                 "line", "chunk",  "tile_run", "tile_part"};
  return kNames.at(variable);
}

Expression ValuePrinter::Print(const Index& index) {
  const std::string text = index.ToString([&](int variable) { return VariableName(variable); });
  return {text, IsWord(text) ? Expression::Binding::kAtom : Expression::Binding::kSum};
}

std::string ValuePrinter::PrintMask(const std::vector<Index>& mask) {
  std::vector<std::string> conditions;
  for (const Index& condition : SimplifyMask(mask)) {
    const Index varying = condition - condition.constant();
    const auto& terms = varying.terms();
    const auto largest =
        std::max_element(terms.begin(), terms.end(), [](const auto& a, const auto& b) {
          return std::abs(a.coefficient) < std::abs(b.coefficient);
        });
    if (largest == terms.end()) return "false";
    conditions.push_back(
        largest->coefficient < 0
            ? fmt::format("{} < {}", Print(varying * -1).text, condition.constant() + 1)
            : fmt::format("{} >= {}", Print(varying).text, -condition.constant()));
  }
  return AllOf(conditions);
}

void ValuePrinter::Hoist(const std::vector<ValueId>& roots, VariableSet inner) {
  std::vector<ValueId> invariant;
  program_.Reachable(roots, [&](ValueId id) {
    if (out_.Find(id)) return false;
    const Value& value = program_[id];
    if (!Intersect(value.variables, inner)) {
      invariant.push_back(id);
      return false;
    }
    for (const auto& counter : value.loops) inner.insert(counter.first);
    return value.kind != Value::Kind::kFold && value.kind != Value::Kind::kScan;
  });
  std::for_each(invariant.rbegin(), invariant.rend(), [&](ValueId id) { PrintNamed(id); });
}

Expression ValuePrinter::Converted(const Expression& value, DType from, DType to) {
  if (from == to) return value;
  return PrintOperation(out_.dialect(), {.type = to, .op = Op::kCast, .rounding = to}, from,
                        {value}, false);
}

void ValuePrinter::PrintStore(int tensor, const std::string& address, const Expression& value,
                              DType type) {
  const DType stored = out_.storage().tensors[tensor].type.dtype;
  out_.Line(
      fmt::format("{}[{}] = {};", out_.Parameter(tensor, true), address,
                  out_.dialect().Narrow(Converted(value, type, ComputeType(stored)).text, stored)));
}

}  // namespace landrace
