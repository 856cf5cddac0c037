// The schedule emitter: searches the built-in generator's genomes.
#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "emitters/emitter.h"
#include "generator/task_generator.h"

namespace landrace {

// Its name in --emitters and in the log. Every candidate that bears it has a genome.
constexpr const char* kScheduleEmitter = "schedule";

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

proto::Proposal ProposalFrom(Generated generated, proto::Target target);

// The plain program, as a task's first candidate.
absl::StatusOr<proto::Proposal> ProposePlainProgram(const Task& task, const proto::Device& device);

}  // namespace landrace
