// The text of one kernel as it is written: its lines, scopes, names and parameters.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "generator/dialect.h"
#include "generator/expression.h"
#include "generator/layout.h"
#include "generator/storage.h"

namespace landrace {

struct PrintedKernel {
  std::string name;
  std::string text;
  std::vector<int> tensors;  // Its arguments.
  int64_t blocks = 1;
  std::optional<GrowingCount> growing_blocks;  // In their place, if the stage grows.
  std::string size_argument;  // The type of a last argument for the run-time dim, if it has one.
  int64_t threads = 1;
  int64_t shared_bytes = 0;
  int64_t cluster = 1;
};

class KernelWriter {
 public:
  using Body = std::function<void()>;

  KernelWriter(Dialect& dialect, Storage& storage, bool wide_indices);

  Dialect& dialect() { return dialect_; }
  Storage& storage() { return storage_; }
  const std::string& index_type() const { return index_type_; }

  void Line(const std::string& text);
  // Declares a named constant, once, at the top of the kernel, and gives its name.
  std::string Constant(const std::string& name, int64_t value);
  // The same for a count that is `fixed`, unless the stage grows.
  std::string Count(const std::string& name, int64_t fixed, const GrowingCount& growing);
  // The name of the run-time dim's parameter, which the kernel then has.
  std::string RunTimeSize();
  // Declares an index variable. The printers own its name: Fresh never gives it.
  void DeclareIndex(const std::string& name, const std::string& value);
  // A legal name like `hint` that is not visible here. It is free again when the scope ends.
  std::string Fresh(const std::string& hint);
  // The name of a tensor's parameter, which the kernel then has.
  std::string Parameter(int tensor, bool written);

  // `head { body }`, where a lambda's `end` needs a semicolon.
  void Scope(const std::string& head, const Body& body, const std::string& end = "}");
  // Just the body if the condition is empty.
  void If(const std::string& condition, const Body& body, const Body& otherwise = nullptr);
  // An unrolled loop, or just the body for a count of 1. `bound` names the count, if it has a name.
  void Repeat(const std::string& counter, int64_t count, const std::string& bound,
              const Body& body);

  // What values are called, until the current scope ends.
  void Bind(ValueId id, Expression expression) {
    scopes_.back().values[id] = std::move(expression);
  }
  const Expression* Find(ValueId id) const;

  PrintedKernel Finish(const std::string& name, const std::string& comment, const Layout& layout);

 private:
  struct Names {
    std::set<std::string> taken;
    std::map<ValueId, Expression> values;
  };

  std::string NewParameter(const std::string& hint);
  void Nested(const Body& body);

  Dialect& dialect_;
  Storage& storage_;
  std::string index_type_;
  std::vector<Names> scopes_;
  std::vector<std::pair<std::string, int64_t>> constants_;
  std::map<std::string, std::string> counts_;
  std::string size_parameter_;
  std::map<int, std::string> parameters_;
  std::set<int> written_;
  std::set<std::string> ever_taken_;
  std::string body_;
};

// "a && b", leaving out those that are empty.
std::string AllOf(const std::vector<std::string>& conditions);

}  // namespace landrace
