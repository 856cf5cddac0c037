// Cuts a graph into stages. Each cut that could go either way is a gene.
#pragma once

#include <vector>

#include "generator/gene_reader.h"
#include "generator/run_time.h"
#include "generator/schedule.h"
#include "generator/stage.h"
#include "task/task.h"

namespace landrace {

// In the order in which they run. With `plain`, every operator is a stage of its own.
std::vector<Stage> CutIntoStages(const Task& task, const RunTimeScale& scale,
                                 const Machine& machine, bool plain, GeneReader& genes);

}  // namespace landrace
