// Describes a task by its structure, and says how alike two tasks are.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "proto/knowledge.pb.h"
#include "task/task.h"

namespace landrace {

proto::WorkloadFacts DescribeWorkload(const Task& task);
// The same, but with no kinds of contraction told apart. Stored records can have these facts, so
// they must not change.
proto::WorkloadFacts CoarseWorkload(const Task& task);
// What DescribeWorkload gives, from those.
proto::WorkloadFacts RefinedWorkload(const Task& task, proto::WorkloadFacts facts);

// The kind of workload that an insight holds for: the same facts, with sizes rounded.
proto::WorkloadFacts SituationOf(const proto::WorkloadFacts& workload);

// Whether it reduces or scans its rows.
bool Folds(const proto::WorkloadFacts& workload);
int ElementBytes(const std::string& dtype);

uint64_t WorkloadId(const proto::WorkloadFacts& workload);

// Raise it whenever the same facts would give another vector.
constexpr int kWorkloadVectorVersion = 2;
// Workloads that want the same kind of kernel lie close together. Every vector has the same size.
std::vector<float> WorkloadVector(const proto::WorkloadFacts& workload);

// Beyond this squared distance, workloads have nothing to teach one another.
constexpr float kFarthestWorkload = 6;
// From 1 for equal vectors down toward 0.
double WorkloadSimilarity(float squared_distance);

// As in "softmax over long rows (16,384 to 65,535 elements) of bf16".
std::string SituationText(const proto::WorkloadFacts& situation);
// Further words that a person might look for it by.
std::string SituationKeywords(const proto::WorkloadFacts& situation);

}  // namespace landrace
