// The meaning of a graph: a plain evaluation on the CPU, with every float held as a double.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "task/task.h"

namespace landrace {

struct HostTensor {
  TensorType type;
  std::vector<double> reals;      // For a floating type.
  std::vector<int64_t> integers;  // For the others.
};

// The nearest value of a floating type, with halves going to even.
double RoundTo(DType dtype, double value);

// The tensor as it lies in device memory, each float rounded to its type, and back.
std::string Encode(const HostTensor& tensor);
HostTensor Decode(const TensorType& type, const std::string& bytes);

// Takes one tensor for each of Task::inputs, and gives one for each of Task::outputs. Only casts
// round: floating outputs keep their full precision.
std::vector<HostTensor> Interpret(const Task& task, const std::vector<HostTensor>& inputs);

}  // namespace landrace
