// A design is a kind of kernel, such as "the row in registers, with scalar loads". No small step
// leads from one to another, so which are worth a try is much of what a search has to teach.
#pragma once

#include <string>
#include <vector>

#include "generator/genome.h"
#include "knowledge/advice.h"

namespace landrace {

// `stage` is the label of the task's main one.
std::string DesignOf(const Genome& genome, const std::string& stage);

struct RecalledDesign {
  const RecalledRecipe* recalled = nullptr;  // Its heaviest recipe.
  double weight = 0;                         // Over all searches in which it came near the best.
};

// Heaviest first. They point into the advice.
std::vector<RecalledDesign> DesignsIn(const Advice& advice);

}  // namespace landrace
