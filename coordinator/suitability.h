// Which workers may take which tasks. Pure.
#pragma once

#include <string>

#include "archive/task_state.h"
#include "proto/coordinator.pb.h"

namespace landrace {

// Equal for two devices exactly if their times may be compared, through an anchor.
std::string ModelKey(const proto::Device& device);

// The target and the name, or a part of it, that the task's device must have. Either may be empty.
proto::Device WantedDevice(const proto::Settings& settings, const TaskState& task);

bool Suits(const proto::Settings& settings, const TaskState& task, const proto::Device& device,
           int protocol = proto::PROTOCOL_CURRENT);
// For a worker that does not suit it.
std::string WhyUnsuited(const proto::Settings& settings, const TaskState& task,
                        const proto::Device& device);

// Whether the task's truth is a kernel, of which it has none for this target.
bool LacksReference(const TaskState& task, proto::Target target);

}  // namespace landrace
