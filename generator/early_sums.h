// Moves sums ahead of products: the sum of `x @ w` over its columns is x times the sum of w's.
#pragma once

#include <optional>

#include "generator/gene_reader.h"
#include "task/task.h"

namespace landrace {

// Each sum whose move saves work is a gene. Nothing if none moves.
std::optional<Task> WithEarlySums(const Task& task, GeneReader& genes);

}  // namespace landrace
