// Prints the life of one reduction in a Fold kernel: a thread's running result, and how those of
// many threads or blocks become one. A leader and its follower are one accumulator.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "generator/fold_plan.h"
#include "generator/value_printer.h"

namespace landrace {

class Accumulator {
 public:
  // One running number. A split stage keeps one scratch tensor for each.
  struct Field {
    std::string name;
    DType type = DType::kF32;
    std::string neutral;
  };

  // Combines a field over the threads that share a row, and gives each of them the result.
  using AllReduce = std::function<void(const std::string& field, const Exchange& exchange)>;

  // Declares the fields. `fold` is no follower.
  Accumulator(KernelWriter& out, ValuePrinter& values, const FoldPlan& plan, ValueId fold);

  const std::vector<Field>& fields() const { return fields_; }
  ValueId fold() const { return fold_; }
  bool Owns(ValueId id) const { return id == fold_ || id == follower_; }

  // Around and within the phase that accumulates `id`, which is the fold or its follower.
  void BeforePhase(ValueId id);
  void AddElement(ValueId id);
  void AfterPhase(ValueId id);

  // These two print the work for one of the thread's rows. `other` has one value for each field,
  // which stands for later columns.
  void Merge(const std::vector<std::string>& other);
  void Combine(const AllReduce& all_reduce);
  // Makes the results known to the ValuePrinter. No more may be merged after it.
  void Publish();

  void ForEachRow(const KernelWriter::Body& body);
  // A field for the current row.
  std::string At(size_t field) const { return fields_[field].name + subscript_; }

 private:
  enum class Form { kPlain, kArg, kSoftmax, kMoments };

  std::string Declare(const std::string& hint, DType type, const std::string& start);
  std::string Snapshot(const std::string& hint, const std::string& value);
  void Assign(const std::string& name, const std::string& value);
  std::string Literal(double value);
  std::string Rescale(const std::string& from, const std::string& to);
  std::string Mean(const std::string& sum, const std::string& count);
  void MergeMoments(const std::string& sum, const std::string& count, const std::string& squares);
  void Reduce(const AllReduce& all_reduce, size_t field, Combiner combiner);

  KernelWriter& out_;
  ValuePrinter& values_;
  const FoldPlan& plan_;
  ValueId fold_;
  std::optional<ValueId> follower_;
  Form form_ = Form::kPlain;
  Combiner combiner_;
  DType type_;  // Of the terms.
  std::string subscript_;
  std::vector<Field> fields_;
  std::vector<std::string> tile_;  // What the current tile has added so far.
};

}  // namespace landrace
