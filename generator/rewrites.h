// Exact changes to a graph that let it fuse, or be read in aligned accesses. The oracle keeps the
// graph as it was written, so a wrong rewrite gives a wrong kernel and not a wrong truth.
#pragma once

#include <optional>

#include "generator/gene_reader.h"
#include "generator/schedule.h"
#include "task/task.h"

namespace landrace {

// Nothing if no rule applies. The result has only the inputs, outputs, dims and graph.
std::optional<Task> RewriteGraph(const Task& task, const Machine& machine, GeneReader& genes);

}  // namespace landrace
