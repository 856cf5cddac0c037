// Mends records from the first release, which took a gather to read its whole tensor, and so filed
// a cross entropy under its final mean. Pure.
#pragma once

#include "proto/knowledge.pb.h"

namespace landrace {

// The version of the rules that records are filed by.
constexpr int kFiling = 1;

bool IsMisfiled(const proto::WorkloadFacts& workload);

// Of a record whose workload is misfiled. Every measurement stays as it was.
proto::Attempt Refiled(proto::Attempt attempt);
proto::SearchRecord Refiled(proto::SearchRecord search);

}  // namespace landrace
