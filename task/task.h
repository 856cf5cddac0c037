// A task: the tensors that go in and out, and the graph between them, with every size resolved.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "proto/task.pb.h"
#include "task/graph.h"
#include "task/types.h"

namespace landrace {

// How an input with `strides:` lies in its memory.
struct InputLayout {
  Shape shape;                   // As `compute` sees it.
  std::vector<int64_t> strides;  // In elements.
};

struct TaskInput {
  std::string name;
  TensorType type;
  // Set for a scalar input, which is passed by value. Timing uses this value, and checks vary it.
  std::optional<Scalar> value;
  std::optional<std::pair<Scalar, Scalar>> range;  // Inclusive.
  std::optional<Scalar> special;                   // Checks mix it in, at shares from none to all.
  // From `file:`: the elements, row-major and little-endian. Null for an input that checks make up.
  std::shared_ptr<const std::string> data;
  // With one, `type` is the memory that the layout spans, and the graph reads it through a view.
  std::optional<InputLayout> layout;
  std::optional<int>
      run_time_axis;  // The axis whose size is the run-time dim; of a layout, if any.
};

struct TaskOutput {
  std::string name;
  // The node's shape. The node's value is rounded to this type as it is stored; the two types are
  // equal or both floating.
  TensorType type;
  NodeId node = 0;  // Means nothing in a task with references.
  // Set when this is an input changed in place: its position in Task::inputs. The two share their
  // name, type and memory, and the graph's Input node is the value before the change.
  std::optional<int> updates;
  std::optional<int> run_time_axis;  // Every axis before it has size 1.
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

  // At most one for each target. With any, the graph is empty, and the reference at its default
  // params is both the truth and the baseline.
  std::vector<proto::KernelFile> references;
  std::vector<proto::KernelFile> starts;   // Kernels to begin from.
  std::vector<proto::SourceFile> headers;  // From the `include` folders.
  std::vector<std::string> options;        // Compiler flags, as the task file gives them.

  std::shared_ptr<const proto::Module> module;        // Null unless it came from PyTorch.
  std::shared_ptr<const proto::RunTimeDim> run_time;  // Null if every dim is fixed.

  bool has_graph() const { return references.empty(); }
};

}  // namespace landrace
