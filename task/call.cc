#include "task/call.h"

#include <algorithm>
#include <stdexcept>

#include "task/declarations.h"
#include "task/graph_rules.h"
#include "task/kept_axes.h"
#include "task/scalar_ops.h"
#include "task/source_text.h"
#include "task/tokens.h"

namespace landrace::front {
namespace {

struct Parameter {
  std::string name;
  std::optional<Value> value;  // The default, until an argument replaces it.
  bool takes_rest = false;
  bool keyword_only = false;
  bool given = false;
};

Value ParseDefault(Tokens& tokens) {
  const bool negative = tokens.Take("-");
  const Token& token = tokens.Next();
  if (token.kind == Token::Kind::kString) return Value::Text(token.text);
  if (token.kind == Token::Kind::kName)
    return token.Is("None") ? Value() : Value::Bool(token.Is("True"));
  const Tensor number(token.number, token.number.index() == 0 ? DType::kF64 : DType::kI64);
  return negative ? -number : number;
}

std::vector<Parameter> ParseSignature(std::string_view signature) {
  std::vector<Parameter> parameters;
  Tokens tokens(signature, 0);
  bool after_star = false;
  do {
    Parameter parameter{.takes_rest = tokens.Take("*"), .keyword_only = after_star};
    after_star |= parameter.takes_rest;
    if (tokens.Peek().Is(",")) continue;
    parameter.name = tokens.Next().text;
    if (tokens.Take("=")) parameter.value = ParseDefault(tokens);
    parameters.push_back(std::move(parameter));
  } while (tokens.Take(","));
  return parameters;
}

// Finds a parameter by its own name, or by NumPy's or another of PyTorch's for it.
Parameter& FindParameter(std::vector<Parameter>& parameters, const std::string& keyword) {
  std::vector<std::string> names;
  for (Parameter& parameter : parameters) {
    if (parameter.name == keyword) return parameter;
    names.push_back(parameter.name);
  }
  for (std::string_view synonyms :
       {" dim dims axis axes dimension ", " dim0 axis0 ", " dim1 axis1 ",
        " split_size split_size_or_sections ", " keepdim keepdims ", " input x ",
        " shape size sizes ", " p ord ", " correction ddof "}) {
    const auto has = [&](const std::string& name) {
      return synonyms.find(' ' + name + ' ') != std::string_view::npos;
    };
    for (Parameter& parameter : parameters) {
      if (has(keyword) && has(parameter.name)) return parameter;
    }
  }
  Fail(Unknown("argument", keyword, names));
}

void BindPositional(std::vector<Parameter>& parameters, std::vector<Value> values) {
  for (size_t k = 0; k < values.size(); ++k) {
    if (k == parameters.size() || parameters[k].keyword_only) {
      Fail("it takes at most {} positional argument{}, but got {}", k, k == 1 ? "" : "s",
           values.size());
    }
    Parameter& parameter = parameters[k];
    parameter.given = true;
    if (parameter.takes_rest && k + 1 < values.size()) {
      parameter.value = Value::Sequence({values.begin() + static_cast<int>(k), values.end()});
      return;
    }
    parameter.value = std::move(values[k]);
  }
}

const std::map<std::string, const Function*>& FunctionsByName() {
  static const auto kFunctions = [] {
    std::map<std::string, const Function*> functions;
    for (auto table :
         {PointwiseFunctions, ActivationFunctions, CreationFunctions, ShapeFunctions,
          ReductionFunctions, NormFunctions, LossFunctions, WindowFunctions, ProductFunctions}) {
      for (const Function& function : table()) {
        for (std::string_view name : SplitAt(function.names, ' ')) {
          if (!functions.emplace(name, &function).second)
            throw std::logic_error("two functions share a name");
        }
      }
    }
    return functions;
  }();
  return kFunctions;
}

int64_t BoundedInteger(const Value& value) {
  const int64_t integer = value.AsInteger();
  if (integer < -rules::kMaxNodeElements || integer > rules::kMaxNodeElements) {
    Fail("{} is too large", integer);
  }
  return integer;
}

}  // namespace

Call::Call(GraphBuilder& builder, std::string_view name, std::string_view signature,
           Arguments arguments)
    : graph_(builder), name_(name) {
  constexpr int kStepsOfACall = 4;
  builder.Spend(kStepsOfACall);
  std::vector<Parameter> parameters = ParseSignature(signature);
  BindPositional(parameters, std::move(arguments.positional));
  for (auto& [keyword, value] : arguments.keywords) {
    if (keyword == "inplace") {
      if (value.AsTruth()) Fail("tensors are values here; drop 'inplace' and assign the result");
      continue;
    }
    Parameter& parameter = FindParameter(parameters, keyword);
    if (std::exchange(parameter.given, true)) Fail("'{}' is given twice", parameter.name);
    parameter.value = std::move(value);
  }
  for (Parameter& parameter : parameters) {
    if (parameter.given) given_.insert(parameter.name);
    if (parameter.value) {
      values_[parameter.name] = *std::move(parameter.value);
    } else if (parameter.name == "dim" && signature.find("keepdim") != std::string_view::npos) {
      Fail(
          "a reduction needs an axis, such as dim=-1; to reduce over all, list them or pass "
          "dim=None");
    } else {
      Fail("'{}' is missing; the arguments are ({})", parameter.name, signature);
    }
  }
}

template <typename Read>
auto Call::Reading(std::string_view parameter, const Read& read) const {
  try {
    return read((*this)[parameter]);
  } catch (const Mistake& mistake) {
    Fail("'{}': {}", parameter, mistake.what());
  }
}

const Value& Call::operator[](std::string_view parameter) const {
  const auto found = values_.find(parameter);
  if (found == values_.end()) throw std::logic_error("a function read a parameter that it lacks");
  return found->second;
}

bool Call::has(std::string_view parameter) const {
  return (*this)[parameter].kind != Value::Kind::kNone;
}

std::vector<const Value*> Call::values() const {
  std::vector<const Value*> all;
  for (const auto& entry : values_) all.push_back(&entry.second);
  return all;
}

Tensor Call::operand(std::string_view parameter) const {
  return Reading(parameter, [](const Value& value) { return value.AsOperand(); });
}

Tensor Call::tensor(std::string_view parameter) const {
  return Value(operand(parameter)).AsTensor(graph_);
}

std::vector<Tensor> Call::tensors(std::string_view parameter) const {
  return Reading(parameter, [&](const Value& value) {
    if (value.kind != Value::Kind::kList || value.items.empty()) {
      Fail("expected a list of tensors, such as [a, b], but found {}", value.Describe());
    }
    std::vector<Tensor> list;
    for (const Value& item : value.items) list.push_back(item.AsTensor(graph_));
    return list;
  });
}

double Call::real(std::string_view parameter) const {
  return Reading(parameter, [](const Value& value) {
    if (!value.is_number()) Fail("expected a plain number, but found {}", value.Describe());
    return ScalarAs<double>(value.tensor.number);
  });
}

bool Call::flag(std::string_view parameter) const {
  return Reading(parameter, [](const Value& value) {
    // Other numbers are refused, as sum(x, 0, 1) more likely means two axes than keepdim=1.
    if (!value.is_number() || value.tensor.dtype() != DType::kBool) {
      Fail("expected True or False, but found {}", value.Describe());
    }
    return value.AsTruth();
  });
}

DType Call::dtype(std::string_view parameter) const {
  return Reading(parameter, [](const Value& value) {
    if (value.kind == Value::Kind::kText) return ParseElementType(value.text, 0);
    if (value.kind != Value::Kind::kDType)
      Fail("expected a type such as bf16, but found {}", value.Describe());
    return value.dtype;
  });
}

const std::string& Call::choice(std::string_view parameter,
                                const std::vector<std::string>& valid) const {
  const Value& value = (*this)[parameter];
  if (value.kind != Value::Kind::kText) {
    Fail("'{}': expected a string such as '{}', but found {}", parameter, valid[0],
         value.Describe());
  }
  if (std::find(valid.begin(), valid.end(), value.text) == valid.end()) {
    Fail(Unknown(parameter, value.text, valid));
  }
  return value.text;
}

int64_t Call::integer(std::string_view parameter) const {
  return Reading(parameter, BoundedInteger);
}

std::vector<int64_t> Call::integers(std::string_view parameter) const {
  return Reading(parameter, [](const Value& value) {
    std::vector<int64_t> list;
    if (value.kind != Value::Kind::kList) list.push_back(BoundedInteger(value));
    for (size_t k = list.size(); k < value.items.size(); ++k)
      list.push_back(BoundedInteger(value.items[k]));
    return list;
  });
}

std::vector<int64_t> Call::per_axis(std::string_view parameter, int count, int64_t least) const {
  std::vector<int64_t> list = integers(parameter);
  if (list.size() == 1) list.assign(count, int64_t{list[0]});
  if (std::ssize(list) != count)
    Fail("'{}' needs 1 or {} values, but has {}", parameter, count, list.size());
  for (int64_t value : list) {
    if (value < least || value > 1 << 30)
      Fail("'{}' must be from {} to 2^30, but is {}", parameter, least, value);
  }
  return list;
}

int Call::axis(std::string_view parameter, int rank) const {
  return ResolveAxis(integer(parameter), rank);
}

std::vector<int> Call::axes(std::string_view parameter, int rank) const {
  if (!has(parameter)) return AxisRange(0, rank);
  std::vector<int> list;
  for (int64_t axis : integers(parameter)) list.push_back(ResolveAxis(axis, rank));
  if (list.empty()) Fail("'{}' lists no axis", parameter);
  std::sort(list.begin(), list.end());
  const auto repeated = std::adjacent_find(list.begin(), list.end());
  if (repeated != list.end()) Fail("'{}' lists axis {} twice", parameter, *repeated);
  return list;
}

std::vector<std::string> FunctionNames() { return KeysOf(FunctionsByName()); }

const Function& FindFunction(const std::string& name) {
  const auto found = FunctionsByName().find(name);
  if (found == FunctionsByName().end()) Fail(Unknown("function", name, FunctionNames()));
  return *found->second;
}

Value Invoke(GraphBuilder& graph, const std::string& name, Arguments arguments) {
  const Function& function = FindFunction(name);
  try {
    const Call call(graph, name, function.signature, std::move(arguments));
    Value result =
        function.to_value != nullptr ? function.to_value(call) : function.to_tensor(call);
    FollowKeptAxes(call, function.signature, result);
    return result;
  } catch (const Mistake& mistake) {
    Fail("{}(): {}", name, mistake.what());
  }
}

}  // namespace landrace::front
