// Gives every stored value its memory: an output, or scratch that is used again once it is free.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "generator/run_time.h"
#include "generator/stage.h"
#include "task/task.h"

namespace landrace {

struct Tensor {
  enum class Role { kInput, kScalar, kOutput, kUpdated, kScratch };
  std::string name;  // As the launch plan knows it.
  TensorType type;
  Role role = Role::kInput;
  bool zeroed = false;  // Before the first launch.
  int64_t growth = 0;   // The elements that one more of the run-time dim adds.
};

struct Storage {
  std::vector<Tensor> tensors;  // The task's inputs come first, in its order.
  std::map<NodeId, int> homes;  // Where each loaded node is.
  std::vector<std::string> reserved_names;
  RunTimeScale scale;

  // `hint` is changed as needed to make the name unique.
  int AddScratch(const std::string& hint, const TensorType& type);
  const Tensor& home(NodeId node) const { return tensors[homes.at(node)]; }
};

// Leaves each stage with one store for each tensor that it writes. An update that could overwrite
// what is still to be read goes through scratch, and a stage that copies it back is appended.
Storage AssignStorage(const Task& task, const RunTimeScale& scale, std::vector<Stage>& stages);

}  // namespace landrace
