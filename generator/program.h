// What one stage computes for one element: a graph of scalar values over index variables.
#pragma once

#include <functional>
#include <map>
#include <set>
#include <string>
#include <tuple>
#include <vector>

#include "task/graph.h"

namespace landrace {

using ValueId = int;
using VariableSet = std::set<int>;

// The variables of index expressions.
enum VariableId : int {
  kRowVariable,       // The row; once threads are laid out, the thread's row or vector of rows.
  kColumnVariable,    // The place along the row; once threads are laid out, the vector's number.
  kElementVariable,   // The element within a thread's vector.
  kBandVariable,      // Which group of lines a thread of a two-dimensional Map has.
  kLineVariable,      // The line within that group.
  kRunVariable = 6,   // A run of a product's terms at one place in a window. access.h has 5.
  kPartVariable,      // Which 16 bytes of that run.
  kSizeVariable = 8,  // The run-time dim.
  kFirstAxisVariable = 16,       // The axes of a Map stage, before threads are laid out.
  kFirstLoopVariable = 1024,     // The counters of loops within a thread.
  kSweepVariable = 1536,         // The one that all loops over a row share, within a tile.
  kFirstDataVariable = 1 << 20,  // Plus a ValueId: an index that was read from a tensor.
};

struct Value {
  enum class Kind {
    kConstant,
    kScalarInput,  // `node`.
    kIndex,        // `index`, as an i64.
    kCondition,    // Whether all of `mask` are >= 0.
    kPosition,     // The operand clamped to 0 .. extent - 1, for use as a variable.
    kLoad,         // Stored `node` at position `index`. It is needed only where `mask` holds.
    kOperation,    // `op`. A cast to f16 or bf16 names that type in `rounding`.
    kLoop,         // `combiner` over `loops`, within one thread.
    kFold,         // `combiner` over the row.
    kScan,         // `combiner` up to this column. A second operand is the fold that starts it.
    kProduct,      // What a tiled loop becomes: word `index` of its block's sums.
  };

  // A tiled loop's first factor may be scores, whose softmax over the loop takes their place. If
  // all are -inf that is NaN, or else 0.
  enum class Weights { kPlain, kSoftmax, kSoftmaxOrZero };

  Kind kind = Kind::kConstant;
  DType type = DType::kF32;  // Never f16 or bf16.
  std::vector<ValueId> operands;
  Op op = Op::kAdd;
  DType rounding = DType::kF32;
  Combiner combiner = Combiner::kSum;
  Scalar constant;
  NodeId node = 0;
  Index index;
  std::vector<Index> mask;
  int64_t extent = 0;
  std::vector<std::pair<int, int64_t>> loops;  // Each variable with its extent, outermost first.
  bool tiled = false;  // The loop of `node`, a product in tiles; `rounding` is as in Boundaries.
  bool summed_factor = false;  // Of a tiled loop: a factor is a sum, and may pass f16's range.
  Weights weights = Weights::kPlain;

  std::string name;       // The task's name for it, if any.
  VariableSet variables;  // All that it varies with, through data variables too. Set by Add.

  int64_t trips() const;  // Of all `loops` together.
  bool is_constant(double number) const {
    return kind == Kind::kConstant && ScalarAs<double>(constant) == number;
  }
  bool is(Op operation) const { return kind == Kind::kOperation && op == operation; }
};

// Equal values are merged, and operands come before their users.
class Program {
 public:
  Program() = default;
  // `row_variables` are those that the result of a fold varies with.
  explicit Program(VariableSet row_variables) : row_variables_(std::move(row_variables)) {}

  ValueId Add(Value value);
  ValueId Constant(DType type, Scalar constant);
  ValueId Operation(Op op, DType type, std::vector<ValueId> operands);
  void Name(ValueId id, const std::string& name);

  const Value& operator[](ValueId id) const { return values_[id]; }
  int size() const { return static_cast<int>(values_.size()); }

  // The operands, and the values behind the data variables of the index and the mask.
  std::vector<ValueId> Dependencies(ValueId id) const;
  VariableSet VariablesOf(const Index& index) const;

  // The values that `roots` need, operands first. Nothing below a value is visited if `descend`
  // is false for it.
  std::vector<ValueId> Reachable(const std::vector<ValueId>& roots,
                                 const std::function<bool(ValueId)>& descend = nullptr) const;

 private:
  using Key = std::tuple<std::vector<int64_t>, Index, std::vector<Index>>;

  VariableSet row_variables_ = {kRowVariable};
  std::vector<Value> values_;
  std::map<Key, ValueId> known_;
};

// Copies values into another program, with some variables replaced.
class Substitution {
 public:
  // `adjust`, if given, may change each value before it is added; its operands are the new ones.
  Substitution(const Program& from, Program& to, std::map<int, Index> replacements,
               std::function<void(Value&)> adjust = nullptr)
      : from_(from), to_(to), replacements_(std::move(replacements)), adjust_(std::move(adjust)) {}

  ValueId operator()(ValueId id);
  Index operator()(const Index& index);

 private:
  const Program& from_;
  Program& to_;
  std::map<int, Index> replacements_;
  std::function<void(Value&)> adjust_;
  std::map<ValueId, ValueId> copies_;
};

Index Replace(const Index& index, const std::map<int, Index>& replacements);
// Sorts a mask, and drops the conditions that always hold.
std::vector<Index> SimplifyMask(std::vector<Index> mask);
bool Intersect(const VariableSet& a, const VariableSet& b);
// The type in which values of a stored type are computed.
DType ComputeType(DType stored);

}  // namespace landrace
