// A candidate as a prompt shows it.
#pragma once

#include <string>
#include <vector>

#include "archive/task_state.h"
#include "prompts/texts.h"
#include "proto/store.pb.h"

namespace landrace {

struct ShownKernel {
  proto::Candidate candidate;
  // Its params are the header's defaults, so a child starts from them. Edits apply to this source.
  proto::Kernel kernel;
  std::string idea;  // Or its schedule.
};

// A kernel of another task.
struct ForeignKernel {
  std::string about;  // What it computes and how, in a line.
  std::string source;
};

ShownKernel AsShown(const proto::Candidate& candidate, const proto::Proposal& proposal);

// In one line: its time, its cell and its idea.
std::string KernelSummary(const ShownKernel& shown, const TaskState& state);
// Its resources and rates, its one bottleneck, and the usual fix for that.
std::string ProfileText(const proto::Candidate& candidate, const PromptTexts& texts);

}  // namespace landrace
