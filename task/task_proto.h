// Tasks on the wire and in the store.
#pragma once

#include "proto/task.pb.h"
#include "task/status.h"
#include "task/task.h"

namespace landrace {

proto::Task ToProto(const Task& task);
proto::TensorType ToProto(const TensorType& type);
proto::Scalar ToProto(const Scalar& value);

// Fails unless the graph keeps every rule of task/graph.h.
absl::StatusOr<Task> FromProto(const proto::Task& task);
TensorType FromProto(const proto::TensorType& type);
Scalar FromProto(const proto::Scalar& value);

}  // namespace landrace
