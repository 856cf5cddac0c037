// Lets a convolution's blocks sum up their own results, for a later stage that takes only sums and
// variances of them, as a batch norm or a global pooling does. That stage then reads a count, a
// mean and a sum of squared deviations for each channel of each box.
#pragma once

#include <optional>

#include "generator/halo_plan.h"

namespace landrace {

// Gives what replaces `later`, if it is such a stage and the gene agrees. `plan`, which is that of
// `product`, then has its statistics, and `storage` their scratch.
std::optional<Stage> TakeStatistics(const Stage& product, const Stage& later, StageGenes& genes,
                                    HaloPlan& plan, Storage& storage);

}  // namespace landrace
