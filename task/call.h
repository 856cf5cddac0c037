// The functions of `compute`: how one is registered, and how it reads its arguments.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "task/mistake.h"
#include "task/value.h"
#include "task/views.h"

namespace landrace::front {

struct Arguments {
  std::vector<Value> positional;
  std::vector<std::pair<std::string, Value>> keywords;
};

// Arguments matched to a signature. Each accessor throws a Mistake that names the parameter.
class Call {
 public:
  Call(GraphBuilder& builder, std::string_view name, std::string_view signature,
       Arguments arguments);

  GraphBuilder& graph() const { return graph_; }
  std::string_view name() const { return name_; }

  const Value& operator[](std::string_view parameter) const;
  bool has(std::string_view parameter) const;  // It is not None.
  bool was_given(std::string_view parameter) const { return given_.contains(parameter); }
  std::vector<const Value*> values() const;  // Of all parameters.

  Tensor operand(std::string_view parameter) const;  // A tensor or a number.
  Tensor tensor(std::string_view parameter) const;
  Tensor input() const { return tensor("input"); }
  std::vector<Tensor> tensors(std::string_view parameter) const;
  double real(std::string_view parameter) const;
  bool flag(std::string_view parameter) const;
  DType dtype(std::string_view parameter) const;
  const std::string& choice(std::string_view parameter,
                            const std::vector<std::string>& valid) const;

  // Integers are at most 2^52 in size, so that sums of them cannot overflow.
  int64_t integer(std::string_view parameter) const;
  std::vector<int64_t> integers(std::string_view parameter) const;  // One, or a list.
  // One for each of `count` axes, or one for all; each from `least` to 2^30.
  std::vector<int64_t> per_axis(std::string_view parameter, int count, int64_t least) const;
  int axis(std::string_view parameter, int rank) const;
  // Ascending. None is every axis.
  std::vector<int> axes(std::string_view parameter, int rank) const;

 private:
  template <typename Read>
  auto Reading(std::string_view parameter, const Read& read) const;

  GraphBuilder& graph_;
  std::string_view name_;
  std::map<std::string, Value, std::less<>> values_;
  std::set<std::string, std::less<>> given_;
};

struct Function {
  // `lower` takes a Call, and gives a Tensor or a Value.
  template <typename Lower>
  constexpr Function(std::string_view all_names, std::string_view parameters, Lower lower)
      : names(all_names), signature(parameters) {
    if constexpr (std::is_same_v<std::invoke_result_t<Lower, const Call&>, Value>) {
      to_value = lower;
    } else {
      to_tensor = lower;
    }
  }

  std::string_view names;      // Separated by spaces.
  std::string_view signature;  // As in Python: "input, *sizes" or "input, dim, *, keepdim=True".
  Tensor (*to_tensor)(const Call&) = nullptr;
  Value (*to_value)(const Call&) = nullptr;
};

// One table for each file of task/operators.
std::span<const Function> PointwiseFunctions();
std::span<const Function> ActivationFunctions();
std::span<const Function> CreationFunctions();
std::span<const Function> ShapeFunctions();
std::span<const Function> ReductionFunctions();
std::span<const Function> NormFunctions();
std::span<const Function> LossFunctions();
std::span<const Function> WindowFunctions();
std::span<const Function> ProductFunctions();

std::vector<std::string> FunctionNames();
// Throws a Mistake, with the nearest name, if there is no such function.
const Function& FindFunction(const std::string& name);
Value Invoke(GraphBuilder& graph, const std::string& name, Arguments arguments);

}  // namespace landrace::front
