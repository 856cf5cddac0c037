// Reflection's prompt, and the reading of its answer. Pure.
#pragma once

#include <optional>
#include <string>

#include "knowledge/review.h"
#include "llm/chat.h"
#include "prompts/texts.h"

namespace landrace {

constexpr const char* kReflectionJournal = "reflection";

struct ReflectionQuestion {
  ChatPrompt prompt;
  proto::ReflectionOrder order;
};

// With as many insights as `tokens` has room for. Nothing if that is none.
std::optional<ReflectionQuestion> AskForReflection(const KnowledgeReview& review,
                                                   const PromptTexts& texts, int tokens);

// The answer's valid edits, each with the model, run, call and time of `author`, and why any other
// was refused. Any text is legal.
proto::ReflectionEntry ReadReflection(const std::string& answer,
                                      const proto::ReflectionOrder& order,
                                      const proto::InsightEdit& author);

}  // namespace landrace
