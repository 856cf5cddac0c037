// Puts a prompt for a kernel together, within a budget. Pure.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "archive/gradients.h"
#include "llm/chat.h"
#include "prompts/shown_kernel.h"
#include "prompts/texts.h"
#include "proto/prompts.pb.h"
#include "task/task.h"

namespace landrace {

// What went wrong with the answer that is to be mended.
struct Mishap {
  std::string idea;
  std::string error;    // The checker's, where the parent is the kernel that failed.
  std::string problem;  // Why the last answer gave no kernel.
  std::string answer;
};

struct PromptOrder {
  const Task& task;
  const proto::Device& device;
  const PromptTexts& texts;
  proto::PromptSections sections = {};
  int tokens = kDefaultPromptTokens;
  // "write", "edit", "cross" or "repair"; or empty for a brief, which has no form of answer.
  std::string arm = {};
  std::string approach = {};         // A key of the text "approaches".
  const TaskState* state = nullptr;  // Needed with any kernel.
  std::optional<ShownKernel> parent = {};
  std::optional<ShownKernel> second_parent = {};
  std::vector<ShownKernel> elites = {};  // Of other cells, fittest first.
  Gradient gradient = {};
  std::vector<std::string> insights = {};
  std::optional<ForeignKernel> past_winner = {};
  std::vector<std::string> tried = {};  // Earlier ideas with their fates, oldest first.
  Mishap mishap = {};
};

// What matters least is left out first. Nothing if the parents do not fit. With none, the task is
// abridged if need be, but a budget under about 1,500 tokens cannot be kept.
std::optional<ChatPrompt> BuildPrompt(const PromptOrder& order);

}  // namespace landrace
