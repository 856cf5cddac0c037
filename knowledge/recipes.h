// Recipes: winning schedules and params, taken from one task and fitted to another.
#pragma once

#include <cstdint>
#include <optional>

#include "generator/genome.h"
#include "proto/kernel.pb.h"
#include "proto/knowledge.pb.h"
#include "task/task.h"

namespace landrace {

proto::Recipe RecipeOf(const Task& task, const proto::Device& device, const Genome& genome);

enum class Fit {
  kRelative,  // It departs from the generator's guesses as it did: twice the lanes, say.
  kScaled,    // Each thread and block gets as much work as it had.
  kLiteral,   // The numbers of threads and blocks stay.
  kWhole,     // And so do the parts of a product's terms, which suit only its own sizes.
};

// Nothing if the task has no large stage of the recipe's kind.
std::optional<Genome> FitSchedule(const proto::Recipe& recipe, Fit fit, const Task& task,
                                  const proto::Device& device);

// The kernel with the allowed params that are nearest to the recipe's. Nothing unless the two have
// at least half of their params' names in common.
std::optional<proto::Kernel> FitParams(const proto::Recipe& recipe, proto::Kernel kernel,
                                       const Task& task, const proto::Device& device);

constexpr size_t kLargestKeptFile = 64 << 10;

// Equal for tasks that compute the same from tensors of the same names and types, whatever their
// sizes. A kernel file that was written for one is worth checking on the other.
uint64_t SignatureOf(const Task& task, proto::Target target);

}  // namespace landrace
