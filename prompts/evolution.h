// How one prompt gives another: the meta-prompt, and the edits that answer it. Pure.
#pragma once

#include <string_view>
#include <vector>

#include "llm/chat.h"
#include "prompts/pool.h"
#include "prompts/shown_kernel.h"
#include "prompts/texts.h"
#include "proto/device.pb.h"

namespace landrace {

proto::PromptSections FirstSections(const PromptTexts& texts);

// Whether sections from outside are short enough, and cannot pass for another part of a prompt.
absl::Status CheckSections(const proto::PromptSections& sections);

// The results come first, and then those of the `leaders` that there is room for.
ChatPrompt BuildMetaPrompt(const PromptPool& pool, const proto::EvolvedPrompt& parent,
                           const std::vector<ForeignKernel>& leaders, const proto::Device& device,
                           const PromptTexts& texts, int tokens);

// The parent's child, by the first three edits of the reply. One that does not apply is passed
// over. If none does, the error says why.
absl::StatusOr<proto::EvolvedPrompt> EvolvePrompt(const proto::EvolvedPrompt& parent,
                                                  std::string_view reply);

}  // namespace landrace
