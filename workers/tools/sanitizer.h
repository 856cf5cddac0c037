// Runs a CUDA plan under compute-sanitizer's memcheck, racecheck and synccheck.
#pragma once

#include <string>

#include "workers/tools/tool_run.h"

namespace landrace {

struct SanitizerJob {
  proto::SingleRun run;
  bool shared_memory = false;  // Without it there is nothing for racecheck to see.
  bool crashed = false;        // It is known to fault, and only memcheck is asked where.
  bool side_by_side = false;   // The device has room for all the tools at once.
  double seconds = 20;         // For each tool; racecheck, which is far slower, gets half.
};

struct SanitizerVerdict {
  std::string finding;  // Empty unless a tool found a fault.
  std::string summary;  // Which tools it passed, and which gave no verdict, and why.
  std::string warning;  // A race between the lanes of one warp.
};

// A finding makes a correct result wrong, and adds to the reason of a crash. So does a race within
// a warp, but in the user's own kernel that is only noted: much working code has one.
void ApplySanitizerVerdict(SanitizerVerdict verdict, bool users_own, proto::Result& result);

class Sanitizer {
 public:
  // Why no run can give a verdict: the tool is missing, or has refused the device. Else empty.
  std::string Obstacle() const;
  // A tool that fails gives no verdict. The only error is Cancelled.
  absl::StatusOr<SanitizerVerdict> Check(const SanitizerJob& job, const ShouldStop& stop);

 private:
  std::string refusal_;
};

}  // namespace landrace
