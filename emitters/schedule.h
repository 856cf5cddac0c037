// The schedule emitter: searches the built-in generator's genomes.
#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "emitters/emitter.h"
#include "generator/task_generator.h"

namespace landrace {

// A generator for one task and device, with the contract of TaskGenerator. A task
// without a graph has an empty one.
struct ScheduleSpace {
  std::function<absl::StatusOr<Generated>(const Genome&, std::vector<Gene>* genes_read,
                                          const ScheduleFilter& wanted)>
      generate;
  std::vector<Genome> seeds;
};

std::unique_ptr<Emitter> MakeScheduleEmitter(const SearchView& view);
std::unique_ptr<Emitter> MakeScheduleEmitterOver(ScheduleSpace space, const SearchView& view);

}  // namespace landrace
