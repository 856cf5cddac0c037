// Finds errors that lie within an f16 or bf16 output's bounds but all lean one way, as those of a
// variance over n - 1 do, or of truncation.
//
// The measure is the slope of the error on the expected value. Rounding an intermediate gives a
// slope too, but one that changes sign with the inputs' scale, unless what is rounded is always the
// same. So the slope must hold over many sets of inputs, and exceed all that such roundings give.
#pragma once

#include <cstdint>
#include <functional>

#include "workers/oracle/checker.h"

namespace landrace {

// Runs the kernel on the checker's present inputs, and judges each output.
using JudgedRun = std::function<absl::StatusOr<std::vector<OutputJudgement>>()>;

// OutOfRange if the output is biased. It makes other inputs of `family`, but only if `first`, the
// judgement on one set of them, gives cause.
absl::Status CheckBias(Checker& checker, size_t output, const OutputJudgement& first,
                       const InputFamily& family, uint64_t seed, const JudgedRun& run);

}  // namespace landrace
