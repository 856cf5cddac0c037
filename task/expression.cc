#include "task/expression.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

#include "task/declarations.h"
#include "task/kept_axes.h"

namespace landrace::front {
namespace {

struct BinaryOperator {
  std::string_view symbol;
  int precedence;
  const char* function;
};

constexpr int kComparisonPrecedence = 1;
constexpr auto kBinaryOperators = std::to_array<BinaryOperator>({{"<", 1, "lt"},
                                                                 {"<=", 1, "le"},
                                                                 {">", 1, "gt"},
                                                                 {">=", 1, "ge"},
                                                                 {"==", 1, "eq"},
                                                                 {"!=", 1, "ne"},
                                                                 {"|", 2, "bitwise_or"},
                                                                 {"^", 3, "bitwise_xor"},
                                                                 {"&", 4, "bitwise_and"},
                                                                 {"<<", 5, "bitwise_left_shift"},
                                                                 {">>", 5, "bitwise_right_shift"},
                                                                 {"+", 6, "add"},
                                                                 {"-", 6, "sub"},
                                                                 {"*", 7, "mul"},
                                                                 {"/", 7, "div"},
                                                                 {"//", 7, "floor_divide"},
                                                                 {"%", 7, "remainder"},
                                                                 {"@", 7, "matmul"},
                                                                 {"**", 0, "pow"}});

int PrecedenceInPython(const Token& token) {
  for (const BinaryOperator& entry : kBinaryOperators) {
    if (token.Is(entry.symbol)) return entry.precedence;
  }
  return 0;
}

bool IsModule(const Token& token) {
  constexpr std::array kModules = {"torch",      "Tensor",  "F",      "nn",
                                   "functional", "special", "linalg", "math"};
  return std::any_of(kModules.begin(), kModules.end(), [&](const char* m) { return token.Is(m); });
}

std::optional<Value> BuiltIn(const std::string& name) {
  if (name == "None") return Value();
  if (name == "True" || name == "true") return Value::Bool(true);
  if (name == "False" || name == "false") return Value::Bool(false);
  if (name == "inf") return Tensor(double{INFINITY});
  if (name == "nan") return Tensor(double{NAN});
  if (name == "pi") return Tensor(std::numbers::pi);
  if (const auto dtype = DTypeFromAlias(name)) return Value::Type(*dtype);
  return std::nullopt;
}

Value NumberValue(const Token& token) {
  const double* real = std::get_if<double>(&token.number);
  Value value = Tensor(token.number, real != nullptr ? DType::kF64 : DType::kI64);
  value.is_whole = real != nullptr && token.text.find_first_of("eE") != std::string::npos &&
                   *real == std::floor(*real) && *real < 0x1p53;
  return value;
}

// Every spelling of a type is also a cast. `float` and `int` have their own rules for numbers.
std::string CanonicalFunction(const std::string& name) {
  if (name == "type" || name == "astype") return "to";
  const std::optional<DType> dtype = DTypeFromAlias(name);
  return dtype && name != "float" && name != "int" ? std::string(DTypeName(*dtype)) : name;
}

void RefuseCaretForPower(const Value& a, const Value& b) {
  const auto is_real = [](const Value& x) { return IsFloat(x.AsOperand().dtype()); };
  if (is_real(a) || is_real(b) || (a.is_integer() && b.is_integer())) {
    Fail("'^' is exclusive or, for integer and bool tensors; for a power write **");
  }
}

// With an order and two axes, torch.linalg.norm is a matrix norm, and torch.norm is not.
void RefuseMatrixNorm(GraphBuilder& graph, const Arguments& arguments) {
  const Call call(graph, "norm", "input, ord=None, dim=None, keepdim=None", arguments);
  if (call["ord"].is_number() && call.axes("dim", call.input().rank()).size() == 2) {
    Fail(
        "linalg.norm over two axes is a matrix norm, which this version lacks; for the norm of "
        "the elements use vector_norm");
  }
}

}  // namespace

Value ExpressionReader::Combine(const std::string& symbol, const Value& a, const Value& b,
                                int line) {
  return AtLine(line, [&] {
    if (symbol == "+" && a.kind == Value::Kind::kList && b.kind == Value::Kind::kList) {
      std::vector<Value> joined = a.items;
      joined.insert(joined.end(), b.items.begin(), b.items.end());
      return Value::Sequence(std::move(joined));
    }
    if (symbol == "^") RefuseCaretForPower(a, b);
    const auto* entry = std::find_if(kBinaryOperators.begin(), kBinaryOperators.end(),
                                     [&](const BinaryOperator& e) { return e.symbol == symbol; });
    const Function& function = FindFunction(entry->function);
    const Arguments operands{.positional = {a.AsOperand(), b.AsOperand()}};
    Value result = function.to_tensor(Call(graph_, entry->function, function.signature, operands));
    FollowKeptAxes({&a, &b}, result);
    return result;
  });
}

Value ExpressionReader::Expression() {
  const Tokens::Level level(tokens_);
  Value value = Logical(true);
  if (!tokens_.Take("if")) return value;
  const bool holds = Logical(true).AsTruth();
  tokens_.Expect("else");
  Value other = Expression();
  return holds ? value : other;
}

Value ExpressionReader::ExpressionList() {
  Value first = Expression();
  if (!tokens_.Peek().Is(",")) return first;
  std::vector<Value> items = {first};
  while (tokens_.Take(",")) AppendItem(items);
  Value tuple = Value::Sequence(std::move(items));
  tuple.is_tuple = true;
  return tuple;
}

Value ExpressionReader::Logical(bool is_or) {
  Value value = is_or ? Logical(false) : Comparison();
  while (tokens_.Take(is_or ? "or" : "and")) {
    Value other = is_or ? Logical(false) : Comparison();
    if (value.AsTruth() != is_or) value = std::move(other);
  }
  return value;
}

Value ExpressionReader::Comparison() {
  const Tokens::Level level(tokens_);
  if (tokens_.Take("not")) return Value::Bool(!Comparison().AsTruth());
  Value left = Binary(kComparisonPrecedence + 1);
  std::optional<Value> all;
  while (PrecedenceInPython(tokens_.Peek()) == kComparisonPrecedence) {
    const Token& symbol = tokens_.Next();
    Value right = Binary(kComparisonPrecedence + 1);
    const Value link = Combine(symbol.text, left, right, symbol.line);
    all = all ? Combine("&", *all, link, symbol.line) : link;
    left = std::move(right);
  }
  return all.value_or(left);
}

Value ExpressionReader::Binary(int loosest) {
  Value left = Unary();
  while (PrecedenceInPython(tokens_.Peek()) >= loosest) {
    const Token& symbol = tokens_.Next();
    left = Combine(symbol.text, left, Binary(PrecedenceInPython(symbol) + 1), symbol.line);
  }
  return left;
}

Value ExpressionReader::Unary() {
  const Tokens::Level level(tokens_);
  return AtLine(tokens_.Peek().line, [&]() -> Value {
    if (tokens_.Take("-")) return -Unary().AsOperand();
    if (tokens_.Take("+")) return Unary().AsOperand();
    if (tokens_.Take("~")) return Apply(Op::kNot, Unary().AsOperand());
    Value base = Postfix();
    const int line = tokens_.Peek().line;
    return tokens_.Take("**") ? Combine("**", base, Unary(), line) : base;
  });
}

Value ExpressionReader::Postfix() {
  Value value = Primary();
  for (;;) {
    const int line = tokens_.Peek().line;
    if (tokens_.Take("[")) {
      value = AtLine(line, [&] {
        Value part = Subscript(graph_, value, SubscriptItems());
        if (value.kind == Value::Kind::kTensor) FollowKeptAxes({&value}, part);
        return part;
      });
    } else if (tokens_.Take(".")) {
      if (tokens_.Peek().kind != Token::Kind::kName) tokens_.Unexpected("a name after '.'");
      const Token& name = tokens_.Next();
      value = tokens_.Take("(") ? CallFunction(name, {.positional = {value}})
                                : AtLine(line, [&] { return Attribute(value, name); });
    } else {
      return value;
    }
  }
}

Value ExpressionReader::Primary() {
  const Token& token = tokens_.Peek();
  if (token.kind == Token::Kind::kName) return Named();
  if (token.kind == Token::Kind::kString) return Value::Text(tokens_.Next().text);
  if (token.kind == Token::Kind::kNumber) return NumberValue(tokens_.Next());
  if (tokens_.Take("...")) return Value::Kind::kEllipsis;
  if (tokens_.Take("[")) return ListUntil("]", {});
  if (!tokens_.Take("(")) tokens_.Unexpected("a value");
  if (tokens_.Peek().Is(")") || tokens_.Peek().Is("*")) return ListUntil(")", {});
  Value first = Expression();
  if (tokens_.Take(",")) return ListUntil(")", {first});
  tokens_.Expect(")");
  return first;
}

Value ExpressionReader::Named() {
  // A tensor called F hides the module, but a dim does not, as numbers have no use for methods.
  const auto variable = scope_.find(tokens_.Peek().text);
  bool in_module = false;
  bool in_linalg = false;
  while ((variable == scope_.end() || variable->second.value.is_number()) &&
         IsModule(tokens_.Peek()) && tokens_.Peek(1).Is(".")) {
    in_linalg = tokens_.Next().Is("linalg");
    tokens_.Next();
    in_module = true;
  }
  if (tokens_.Peek().kind != Token::Kind::kName) tokens_.Unexpected("a name after '.'");
  const Token& name = tokens_.Next();
  if (in_module && name.Is("unfold")) {
    FailAt(name.line, "this version supports only the method x.unfold(dimension, size, step)");
  }
  if (tokens_.Take("(")) return CallFunction(name, {}, in_linalg);
  if (!in_module) return Lookup(name);
  if (name.Is("e")) return Tensor(std::numbers::e);
  if (const auto value = BuiltIn(name.text)) return *value;
  FailAt(name.line, Unknown("constant", name.text,
                            {"inf", "nan", "pi", "e", "float64", "float32", "float16", "bfloat16",
                             "int32", "int64", "bool"}));
}

Value ExpressionReader::Lookup(const Token& name) const {
  if (const auto found = scope_.find(name.text); found != scope_.end()) {
    graph_.Spend(found->second.value.weight);
    return found->second.value;
  }
  if (const auto value = BuiltIn(name.text)) return *value;
  FailAt(name.line, Unknown("name", name.text, KeysOf(scope_)));
}

Value ExpressionReader::Attribute(const Value& owner, const Token& name) {
  if (owner.kind == Value::Kind::kPair && (name.Is("values") || name.Is("indices"))) {
    return owner.items[name.Is("values") ? 0 : 1];
  }
  const Tensor x = owner.AsTensor(graph_);
  if (name.Is("shape")) return Invoke(graph_, "size", {.positional = {x}});
  if (name.Is("ndim")) return Tensor(x.rank());
  if (name.Is("dtype")) return Value::Type(OutputType(x));
  if (name.Is("mT")) return Transpose(x, ResolveAxis(-2, x.rank()), x.rank() - 1);
  if (!name.Is("T")) Fail(Unknown("attribute", name.text, {"shape", "ndim", "dtype", "T", "mT"}));
  std::vector<int> order = AxisRange(0, x.rank());
  std::reverse(order.begin(), order.end());
  return Permute(x, order);
}

Value ExpressionReader::CallFunction(const Token& name, Arguments arguments, bool in_linalg) {
  return AtLine(name.line, [&] {
    const std::string function = CanonicalFunction(name.text);
    FindFunction(function);
    if (name.Is("where") && !arguments.positional.empty()) {
      // x.where(condition, y) is where(condition, x, y).
      arguments.positional.insert(arguments.positional.begin(), Expression());
      tokens_.Expect(",");
    }
    while (!tokens_.Take(")")) {
      if (tokens_.Peek().kind == Token::Kind::kName && tokens_.Peek(1).Is("=")) {
        const std::string& keyword = tokens_.Next().text;
        tokens_.Next();
        arguments.keywords.emplace_back(keyword, Expression());
        if (arguments.keywords.size() > 16) Fail("there are too many keyword arguments");
      } else if (arguments.keywords.empty()) {
        AppendItem(arguments.positional);
      } else {
        tokens_.Unexpected("a keyword argument after another");
      }
      if (!tokens_.Peek().Is(")") && !tokens_.Take(",")) tokens_.Unexpected("',' or ')'");
    }
    if (in_linalg && function == "norm") RefuseMatrixNorm(graph_, arguments);
    return Invoke(graph_, function, std::move(arguments));
  });
}

void ExpressionReader::AppendItem(std::vector<Value>& items) {
  const bool starred = tokens_.Take("*");
  const Value value = Expression();
  graph_.Spend(static_cast<int>(items.size()) / 256);  // For weighing the list again.
  if (starred && !value.is_sequence()) Fail("* unpacks a list, but this is {}", value.Describe());
  if (starred) {
    items.insert(items.end(), value.items.begin(), value.items.end());
  } else {
    items.push_back(value);
  }
  items = Value::Sequence(std::move(items)).items;
}

Value ExpressionReader::ListUntil(std::string_view closer, std::vector<Value> items) {
  while (!tokens_.Take(closer)) {
    AppendItem(items);
    if (!tokens_.Peek().Is(closer) && !tokens_.Take(","))
      tokens_.Unexpected("',' or " + Quoted(closer));
  }
  Value list = Value::Sequence(std::move(items));
  list.is_tuple = closer == ")";
  return list;
}

std::vector<Value> ExpressionReader::SubscriptItems() {
  const auto part = [&] {
    const Token& next = tokens_.Peek();
    return next.Is(":") || next.Is(",") || next.Is("]") ? Value() : Expression();
  };
  std::vector<Value> items;
  do {
    Value item = tokens_.Peek().Is(":") ? Value() : Expression();
    if (tokens_.Take(":")) {
      const Value stop = part();
      item =
          Value::Sequence({item, stop, tokens_.Take(":") ? part() : Value()}, Value::Kind::kSlice);
    }
    items.push_back(std::move(item));
    if (items.size() > 32) Fail("there are too many indices");
  } while (tokens_.Take(",") && !tokens_.Peek().Is("]"));
  tokens_.Expect("]");
  return items.size() == 1 && items[0].is_tuple ? items[0].items : items;
}

}  // namespace landrace::front
