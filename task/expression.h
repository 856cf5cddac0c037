// Parses one Python expression, and evaluates it as it goes. Mistakes are thrown.
#pragma once

#include <string>
#include <vector>

#include "task/call.h"
#include "task/compute.h"
#include "task/tokens.h"

namespace landrace::front {

class ExpressionReader {
 public:
  ExpressionReader(Tokens& tokens, GraphBuilder& graph, const Scope& scope)
      : tokens_(tokens), graph_(graph), scope_(scope) {}

  Value Expression();
  // An expression, or several with commas between them, which make a list.
  Value ExpressionList();
  // What follows a '[', with the closing bracket.
  std::vector<Value> SubscriptItems();

  Value Lookup(const Token& name) const;
  // A binary operator, given by its symbol.
  Value Combine(const std::string& symbol, const Value& a, const Value& b, int line);

 private:
  Value Logical(bool is_or);
  Value Comparison();
  Value Binary(int loosest);
  Value Unary();
  Value Postfix();
  Value Primary();
  Value Named();
  Value Attribute(const Value& owner, const Token& name);
  Value CallFunction(const Token& name, Arguments arguments, bool in_linalg = false);
  void AppendItem(std::vector<Value>& items);
  Value ListUntil(std::string_view closer, std::vector<Value> items);

  Tokens& tokens_;
  GraphBuilder& graph_;
  const Scope& scope_;
};

}  // namespace landrace::front
