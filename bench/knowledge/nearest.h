// The control that asks whether one genome is as good as a whole knowledge base.
#pragma once

#include <memory>
#include <string>

#include "emitters/emitter.h"
#include "knowledge/advice.h"

namespace landrace {

struct NearestAdvice {
  std::string task;  // Empty if no task is near enough to be recalled.
  Advice advice;
};

// Cuts `advice`, which `records` gave for `task`, down to the fastest recipe of the search whose
// workload is nearest.
absl::StatusOr<NearestAdvice> CutToNearest(const Advice& advice, const Records& records,
                                           const Task& task);

// The product's recall, which ends after its first kernel: it would fit one recipe in three ways.
std::unique_ptr<Emitter> MakeSingleRecall(const SearchView& view);

}  // namespace landrace
