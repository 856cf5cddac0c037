// A stage is a set of nodes that are computed together, over one frame.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "generator/lowering.h"
#include "generator/program.h"
#include "task/task.h"

namespace landrace {

// One value that a stage writes to memory.
struct StageStore {
  NodeId node = 0;
  ValueId value = 0;
  Index address;
  bool per_row = false;  // Once for each row, where others are once for each element.
  int tensor = 0;        // In Storage::tensors.
  int64_t sweep = 0;     // If not 0, a thread writes this many, in a loop over kSweepVariable.
};

// A Fold stage's program is over kRowVariable and kColumnVariable. A Map stage's is over the axes
// of `shape`, from kFirstAxisVariable.
struct Stage {
  std::string label;  // It owns the stage's genes.
  Frame frame;
  Shape shape;  // Map stages only; no axis has size 1.
  Program program;
  std::vector<StageStore> stores;

  std::vector<ValueId> roots() const;
  bool writes_elements() const;  // And not only one value for each row.
  bool sweeps() const;
  std::set<NodeId> LoadedNodes() const;
  // The same stage with variables replaced; see Substitution and Program.
  Stage Substituted(const std::map<int, Index>& replacements,
                    const VariableSet& row_variables = {kRowVariable},
                    const std::function<void(Program&, Value&)>& adjust = nullptr) const;
};

struct StageAttempt {
  Stage stage;                 // With one store for each target, whose tensor is not yet set.
  bool fits = true;            // False if the targets have no frame in common.
  std::set<NodeId> unfusable;  // The stage is valid only if this is empty; see Lowering.
};

StageAttempt BuildStage(const Task& task, const Boundaries& boundaries,
                        const std::set<NodeId>& targets);

}  // namespace landrace
