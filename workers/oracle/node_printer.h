// Prints a graph's nodes as device functions of their index, in the dialect of dialect.cl.
#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "task/task.h"
#include "workers/oracle/sensitivity.h"

namespace landrace {

// Every float is a double and every integer an i64. Expressions name index variable k as `ik`, and
// find the inputs and the stored nodes in `t`.
class NodePrinter {
 public:
  // `stored` gives the first cell of each node that is kept in memory. With `plain`, arithmetic
  // follows `t->how`, and has a store of its own.
  NodePrinter(const Task& task, const Sensitivity& sensitivity,
              const std::map<NodeId, int64_t>& stored, bool plain)
      : task_(task), sensitivity_(sensitivity), stored_(stored), plain_(plain) {}

  std::string Read(NodeId id, const std::vector<Index>& index);
  // The same for a Map or a View, even if it is stored.
  std::string Compute(NodeId id, const std::vector<Index>& index);
  // The term that a Reduce or a Contract folds, for result i0 and position i1.
  std::string Term(NodeId id, const Index& position);
  // Its parts: what one operand gives to the result at `index`, and the product of two such.
  std::string Factor(NodeId id, int operand, std::vector<Index> index, const Index& position);
  std::string Product(NodeId id, const std::string& a, const std::string& b) const;
  // Every function that the expressions so far call.
  std::string Functions();

  bool plain() const { return plain_; }
  std::string store() const { return plain_ ? "t->plain_store" : "t->store"; }
  std::string arithmetic() const { return plain_ ? "t->how" : "exactly"; }

 private:
  bool InMemory(NodeId id) const {
    return stored_.contains(id) || task_.graph[id].as<Input>() != nullptr;
  }
  std::string Load(NodeId id, const std::string& position) const;
  std::string Function(NodeId id);
  std::string ViewBody(NodeId id);
  std::string MapBody(NodeId root);
  std::string Operation(NodeId id) const;
  std::string RealOperation(NodeId id, const std::vector<std::string>& operands) const;
  std::string Narrowed(DType dtype, const std::string& value) const;
  std::string Halved(NodeId id, const std::string& value) const;
  std::string Shaken(NodeId id, const std::string& value) const;

  const Task& task_;
  const Sensitivity& sensitivity_;
  const std::map<NodeId, int64_t>& stored_;
  bool plain_;
  std::set<NodeId> called_;
};

std::string IndexText(const Index& index);
std::string DialectType(DType dtype);  // "F32"
std::string ValueType(DType dtype);    // "double" or "i64"

}  // namespace landrace
