// A generated kernel's stages, as far as knowledge goes by them.
#pragma once

#include <string>
#include <vector>

#include "generator/genome.h"
#include "proto/knowledge.pb.h"
#include "task/task.h"

namespace landrace {

// Below this share of the bytes, how a stage is scheduled hardly shows in the time.
constexpr double kMinorStageShare = 0.1;

struct StageOutline {
  std::string label;              // It owns the stage's genes.
  proto::StageSchedule schedule;  // With the genome's genes for it.
  proto::WorkloadFacts facts;     // Those of its rows and its accesses.
};

// How much it says of its task. A large reduction counts for more than the stage after it.
double WeightOfStage(const proto::StageSchedule& stage);

struct Outline {
  std::vector<StageOutline> stages;
  std::vector<Gene> cuts;  // The genes that decide what the stages are.

  // The one that says most of the task.
  const StageOutline& Main() const;
  // Null for a gene that is one of the cuts, or the whole program's.
  const StageOutline* StageOf(const std::string& gene) const;
};

// For a task with a graph, and any genome but the plain program's. Only the rewrites that the
// genome names are made.
Outline OutlineOf(const Task& task, const Genome& genome);

// "lanes" for "y.lanes".
std::string GeneKind(const std::string& gene);
bool IsPlainGenome(const Genome& genome);

}  // namespace landrace
