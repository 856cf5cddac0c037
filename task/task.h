// A task: the tensors that go in and out, and the graph between them, with every size resolved.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "task/graph.h"
#include "task/types.h"

namespace landrace {

struct TaskInput {
  std::string name;
  TensorType type;
  // Set for a scalar input, which is passed by value. Timing uses this value, and checks vary it.
  std::optional<Scalar> value;
  std::optional<std::pair<Scalar, Scalar>> range;  // Inclusive.
  std::optional<Scalar> special;                   // Checks mix it in, at shares from none to all.
};

struct TaskOutput {
  std::string name;
  // The node's shape. The node's value is rounded to this type as it is stored; the two types are
  // equal or both floating.
  TensorType type;
  NodeId node = 0;
  // Set when this is an input changed in place: its position in Task::inputs. The two share their
  // name, type and memory, and the graph's Input node is the value before the change.
  std::optional<int> updates;
};

// Replaces the bounds of every floating output's class.
struct Tolerance {
  std::optional<double> l2;
  std::optional<double> element;
};

struct Task {
  std::string name;
  std::map<std::string, int64_t> dims;
  std::vector<TaskInput> inputs;
  std::vector<TaskOutput> outputs;  // Those under `outputs`, then those under `updates`.
  Graph graph;
  Tolerance tolerance;
  bool warm_cache = false;  // Time without flushing L2.
  std::string notes;
};

}  // namespace landrace
