// The generator's kernels as candidates.
#pragma once

#include <optional>

#include "archive/task_state.h"
#include "generator/generator.h"
#include "proto/store.pb.h"

namespace landrace {

// The schedule emitter's name in --emitters and in the log.
// Every candidate that bears it has a genome.
constexpr const char* kScheduleEmitter = "schedule";

proto::Proposal ProposalFrom(Generated generated, proto::Target target);
// Nothing for a genome that the generator rejected, or a kernel that the task has had.
std::optional<proto::Proposal> ProposalIfNew(absl::StatusOr<Generated> generated,
                                             const TaskState& state);

// The plain program, as a task's first candidate.
absl::StatusOr<proto::Proposal> ProposePlainProgram(const Task& task, const proto::Device& device);

}  // namespace landrace
