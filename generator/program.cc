#include "generator/program.h"

#include <algorithm>
#include <bit>
#include <utility>

namespace landrace {
namespace {

std::vector<int64_t> Fingerprint(const Value& value) {
  const auto* real = std::get_if<double>(&value.constant);
  std::vector<int64_t> fields = {
      static_cast<int64_t>(value.kind),
      static_cast<int64_t>(value.type),
      static_cast<int64_t>(value.op),
      static_cast<int64_t>(value.rounding),
      static_cast<int64_t>(value.combiner),
      real ? std::bit_cast<int64_t>(*real) : std::get<int64_t>(value.constant),
      value.node,
      value.extent};
  fields.insert(fields.end(), value.operands.begin(), value.operands.end());
  for (const auto& loop : value.loops) fields.push_back(loop.first);
  return fields;
}

template <typename Visit>
void ForEachVariable(const Index& index, const Visit& visit) {
  for (const Index::Term& term : index.terms()) {
    if (term.kind == Index::Term::Kind::kVariable) {
      visit(term.variable);
    } else {
      ForEachVariable(*term.numerator, visit);
    }
  }
}

}  // namespace

int64_t Value::trips() const {
  int64_t product = 1;
  for (const auto& loop : loops) product *= loop.second;
  return product;
}

ValueId Program::Add(Value value) {
  value.mask = SimplifyMask(std::move(value.mask));
  if (value.kind == Value::Kind::kCondition && value.mask.empty()) {
    return Constant(DType::kBool, int64_t{1});
  }
  const auto [place, added] =
      known_.try_emplace({Fingerprint(value), value.index, value.mask}, size());
  if (!added) return place->second;

  VariableSet variables = VariablesOf(value.index);
  for (const Index& condition : value.mask) variables.merge(VariablesOf(condition));
  for (ValueId operand : value.operands) {
    variables.insert(values_[operand].variables.begin(), values_[operand].variables.end());
  }
  for (const auto& loop : value.loops) variables.erase(loop.first);
  if (value.kind == Value::Kind::kFold) variables = row_variables_;
  if (value.kind == Value::Kind::kScan) variables.clear();
  if (value.kind == Value::Kind::kScan || value.kind == Value::Kind::kProduct) {
    variables.insert({kRowVariable, kColumnVariable, kElementVariable});
  }
  value.variables = std::move(variables);
  values_.push_back(std::move(value));
  return place->second;
}

ValueId Program::Constant(DType type, Scalar constant) {
  const Scalar typed =
      IsFloat(type) ? Scalar(ScalarAs<double>(constant)) : Scalar(ScalarAs<int64_t>(constant));
  return Add({.kind = Value::Kind::kConstant, .type = type, .constant = typed});
}

ValueId Program::Operation(Op op, DType type, std::vector<ValueId> operands) {
  if (op == Op::kWhere) {
    const Value& condition = values_[operands[0]];
    if (condition.kind == Value::Kind::kConstant) {
      return operands[std::get<int64_t>(condition.constant) != 0 ? 1 : 2];
    }
    // A masked view of `true` is the mask itself.
    if (type == DType::kBool && operands[1] == Constant(type, int64_t{1}) &&
        operands[2] == Constant(type, int64_t{0})) {
      return operands[0];
    }
    // A masked view under its own mask needs no second choice.
    const Value& taken = values_[operands[1]];
    if (taken.is(Op::kWhere) && taken.operands[0] == operands[0]) operands[1] = taken.operands[1];
  }
  return Add(
      {.kind = Value::Kind::kOperation, .type = type, .operands = std::move(operands), .op = op});
}

void Program::Name(ValueId id, const std::string& name) {
  if (values_[id].name.empty()) values_[id].name = name;
}

std::vector<ValueId> Program::Dependencies(ValueId id) const {
  const Value& value = values_[id];
  std::vector<ValueId> dependencies = value.operands;
  VariableSet variables = value.index.Variables();
  for (const Index& condition : value.mask) variables.merge(condition.Variables());
  for (int variable : variables) {
    if (variable >= kFirstDataVariable) dependencies.push_back(variable - kFirstDataVariable);
  }
  return dependencies;
}

VariableSet Program::VariablesOf(const Index& index) const {
  VariableSet variables;
  ForEachVariable(index, [&](int variable) {
    if (variable < kFirstDataVariable) {
      variables.insert(variable);
    } else {
      const VariableSet& behind = values_[variable - kFirstDataVariable].variables;
      variables.insert(behind.begin(), behind.end());
    }
  });
  return variables;
}

std::vector<ValueId> Program::Reachable(const std::vector<ValueId>& roots,
                                        const std::function<bool(ValueId)>& descend) const {
  std::vector<char> needed(values_.size());
  for (ValueId root : roots) needed[root] = 1;
  const auto need_data = [&](int variable) {
    if (variable >= kFirstDataVariable) needed[variable - kFirstDataVariable] = 1;
  };
  std::vector<ValueId> reached;
  reached.reserve(values_.size());
  for (ValueId id = size() - 1; id >= 0; --id) {
    if (needed[id] == 0) continue;
    reached.push_back(id);
    if (descend && !descend(id)) continue;
    const Value& value = values_[id];
    for (ValueId operand : value.operands) needed[operand] = 1;
    ForEachVariable(value.index, need_data);
    for (const Index& condition : value.mask) ForEachVariable(condition, need_data);
  }
  std::reverse(reached.begin(), reached.end());
  return reached;
}

ValueId Substitution::operator()(ValueId id) {
  if (const auto found = copies_.find(id); found != copies_.end()) return found->second;
  Value value = from_[id];
  for (ValueId& operand : value.operands) operand = (*this)(operand);
  value.index = (*this)(value.index);
  for (Index& condition : value.mask) condition = (*this)(condition);
  if (adjust_) adjust_(value);
  const bool operation = value.kind == Value::Kind::kOperation && value.op != Op::kCast;
  const std::string name = value.name;
  const ValueId copy = operation ? to_.Operation(value.op, value.type, std::move(value.operands))
                                 : to_.Add(std::move(value));
  to_.Name(copy, name);
  return copies_[id] = copy;
}

Index Substitution::operator()(const Index& index) {
  if (index.is_constant()) return index;
  return index.Substitute([&](int variable, const Index& itself) {
    if (variable >= kFirstDataVariable) {
      return Index::Variable(kFirstDataVariable + (*this)(variable - kFirstDataVariable),
                             itself.max() + 1);
    }
    const auto found = replacements_.find(variable);
    return found == replacements_.end() ? itself : found->second;
  });
}

Index Replace(const Index& index, const std::map<int, Index>& replacements) {
  return index.Substitute([&](int variable, const Index& itself) {
    const auto found = replacements.find(variable);
    return found == replacements.end() ? itself : found->second;
  });
}

std::vector<Index> SimplifyMask(std::vector<Index> mask) {
  std::erase_if(mask, [](const Index& condition) { return condition.min() >= 0; });
  std::sort(mask.begin(), mask.end());
  mask.erase(std::unique(mask.begin(), mask.end()), mask.end());
  return mask;
}

bool Intersect(const VariableSet& a, const VariableSet& b) {
  return std::any_of(a.begin(), a.end(), [&](int variable) { return b.contains(variable); });
}

DType ComputeType(DType stored) { return IsHalfWidth(stored) ? DType::kF32 : stored; }

}  // namespace landrace
