// The generator's kernels as candidates.
#pragma once

#include "generator/generator.h"
#include "proto/store.pb.h"

namespace landrace {

// The schedule emitter's name in --emitters and in the log.
// Every candidate that bears it has a genome.
constexpr const char* kScheduleEmitter = "schedule";

proto::Proposal ProposalFrom(Generated generated, proto::Target target);

// The plain program, as a task's first candidate.
absl::StatusOr<proto::Proposal> ProposePlainProgram(const Task& task, const proto::Device& device);

}  // namespace landrace
