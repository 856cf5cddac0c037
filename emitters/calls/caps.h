// What calls cost, and whether the caps on calls, tokens and dollars leave room for another. Pure.
#pragma once

#include <string>

#include "emitters/calls/call_log.h"

namespace landrace {

proto::LlmCost CostOf(const proto::ModelSettings& model, const TokenUsage& usage, bool estimated);

// No tokenizer makes more than a token of a byte, and writing to a cache costs most.
proto::LlmCost WorstCost(const proto::ModelSettings& model, int64_t prompt_bytes,
                         int output_tokens);

// The flag of a cap that `cost` is above, or empty.
std::string PassedCap(const proto::LlmSettings& caps, const proto::LlmCost& cost);

// With `in_flight`, each attempt in flight counts as the most that it can cost. A stopped task's
// files always do, as they may never be answered.
proto::LlmCost RunCost(const RunState& run, const CallLog& log, bool in_flight);

// The most output tokens, up to `wanted`, with which a call keeps `used` within the caps. 0 if that
// is too few for a kernel.
int AffordableOutput(const proto::LlmSettings& caps, const proto::LlmCost& used,
                     const proto::ModelSettings& model, int64_t prompt_bytes, int wanted);

// The flag of a cap of which the task has had its share, or empty. The tasks that have not stopped
// share equally what the others have left.
std::string SpentShare(const RunState& run, const CallLog& log, int task, bool in_flight);

}  // namespace landrace
