#include "task/compute.h"

#include "task/expression.h"
#include "task/names.h"
#include "task/scalar_ops.h"

namespace landrace::front {
namespace {

class StatementReader {
 public:
  StatementReader(Tokens& tokens, GraphBuilder& graph, Scope& scope)
      : tokens_(tokens), graph_(graph), scope_(scope), reader_(tokens, graph, scope) {}

  void ReadAll() {
    while (tokens_.Peek().kind != Token::Kind::kEnd) {
      if (AtStatementEnd()) {
        tokens_.Next();
        continue;
      }
      AtLine(tokens_.Peek().line, [&] { ReadStatement(); });
      if (!AtStatementEnd()) tokens_.Unexpected("an operator or the end of the line");
    }
  }

 private:
  bool AtStatementEnd() const {
    return tokens_.Peek().kind >= Token::Kind::kLineEnd || tokens_.Peek().Is(";");
  }

  const Token& ReadTarget() {
    if (tokens_.Peek().kind != Token::Kind::kName)
      tokens_.Unexpected("a statement such as y = x + 1");
    CheckTaskName(tokens_.Peek().text, "variable", tokens_.Peek().line);
    return tokens_.Next();
  }

  void ReadStatement() {
    const bool bracketed = tokens_.Take("(");
    const Token& name = ReadTarget();
    if (bracketed || tokens_.Peek().Is(",")) return ReadUnpacking(name, bracketed);
    if (!tokens_.Take("[")) {
      return Assign(name, ReadRightSide(name, [&] { return reader_.Lookup(name); }));
    }
    const Tensor whole = reader_.Lookup(name).AsTensor(graph_);
    const std::vector<Value> items = reader_.SubscriptItems();
    const Value part = ReadRightSide(name, [&] { return Subscript(graph_, whole, items); });
    Assign(name, WithPart(whole, items, part.AsTensor(graph_)));
  }

  // Reads `= value`, or an operator such as `+= value`, which needs the target's old value.
  template <typename OldValue>
  Value ReadRightSide(const Token& name, const OldValue& old_value) {
    if (tokens_.Take("=")) return reader_.ExpressionList();
    const Token& symbol = tokens_.Next();
    if (symbol.Is(":")) {
      Fail("'{}:' is indented as a line of compute, which holds only assignments", name.text);
    }
    constexpr std::string_view kUpdates = " += -= *= /= //= %= **= @= &= |= ^= <<= >>= ";
    if (symbol.kind != Token::Kind::kSymbol ||
        kUpdates.find(' ' + symbol.text + ' ') == std::string_view::npos) {
      Fail("expected '=' after {}; each line of compute is an assignment, such as y = x + 1",
           Quoted(name.text));
    }
    const Value old = old_value();
    return reader_.Combine(symbol.text.substr(0, symbol.text.size() - 1), old, reader_.Expression(),
                           symbol.line);
  }

  void ReadUnpacking(const Token& first, bool bracketed) {
    std::vector<const Token*> names = {&first};
    while (tokens_.Take(",") && tokens_.Peek().kind == Token::Kind::kName)
      names.push_back(&ReadTarget());
    if (bracketed) tokens_.Expect(")");
    tokens_.Expect("=");
    const Value values = reader_.ExpressionList();
    if (!values.is_sequence() || values.items.size() != names.size()) {
      Fail("cannot unpack {} into {} names", values.Describe(), names.size());
    }
    for (size_t k = 0; k < names.size(); ++k) Assign(*names[k], values.items[k]);
  }

  void Assign(const Token& name, const Value& value) {
    if (value.kind == Value::Kind::kPair ||
        (value.kind == Value::Kind::kTensor && !value.is_number())) {
      graph_.Name(value.AsOperand().id, name.text);
    }
    held_ += value.weight;
    if (held_ > 200'000) Fail("the computation is too long");
    Value& held = (scope_[name.text] = {value, name.line}).value;
    held.kept.was_assigned = true;
    for (Value& item : held.items) item.kept.was_assigned = true;
  }

  Tokens& tokens_;
  GraphBuilder& graph_;
  Scope& scope_;
  ExpressionReader reader_;
  int held_ = 0;  // Bounds the memory that copies of long lists can take.
};

}  // namespace

Scope ScopeOf(const Sizes& sizes) {
  Scope scope;
  for (const auto& [name, size] : sizes) scope[name].value = Tensor(size);
  return scope;
}

void RunCompute(std::string_view text, int first_line, GraphBuilder& graph, Scope& scope) {
  Tokens tokens(text, first_line);
  StatementReader(tokens, graph, scope).ReadAll();
}

double EvaluateReal(std::string_view text, int line, const Sizes& sizes) {
  return AtLine(line, [&] {
    Tokens tokens(text, line);
    GraphBuilder graph({}, false);
    const Scope scope = ScopeOf(sizes);
    const Value value = ExpressionReader(tokens, graph, scope).Expression();
    tokens.ExpectEnd();
    if (!value.is_number()) Fail("expected a number, but found {}", value.Describe());
    return ScalarAs<double>(value.tensor.number);
  });
}

}  // namespace landrace::front
