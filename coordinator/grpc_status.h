// An outcome, as a gRPC service returns it.
#pragma once

#include <grpcpp/support/status.h>

#include <string>
#include <utility>

#include "task/status.h"

namespace landrace {

inline grpc::Status ToGrpc(const absl::Status& status) {
  return {static_cast<grpc::StatusCode>(status.code()), std::string(status.message())};
}

template <typename Reply>
grpc::Status ToGrpc(absl::StatusOr<Reply> outcome, Reply* reply) {
  if (!outcome.ok()) return ToGrpc(outcome.status());
  *reply = *std::move(outcome);
  return grpc::Status::OK;
}

}  // namespace landrace
