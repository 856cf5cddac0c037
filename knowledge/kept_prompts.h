// Evolved prompts in the knowledge base: what a run leaves, and what a later one is offered.
#pragma once

#include <string>
#include <vector>

#include "knowledge/records.h"
#include "proto/prompts.pb.h"

namespace landrace {

// One for each prompt that has had children, but for the one that the texts give.
std::vector<proto::KeptPrompt> PromptsToKeep(const std::vector<proto::EvolvedPrompt>& pool,
                                             const std::string& run,
                                             const proto::DeviceModel& device);

// Those whose kernels gained more than their rivals', on this kind of device, over all runs.
absl::StatusOr<std::vector<proto::EvolvedPrompt>> PromptsToOffer(const Records& records,
                                                                 const proto::DeviceModel& device);

// What is wrong with its sections or its counts, or null.
const char* FaultOfPrompt(const proto::KeptPrompt& prompt);

}  // namespace landrace
