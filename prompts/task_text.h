// What a prompt says of a task. Pure.
#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "prompts/texts.h"
#include "proto/device.pb.h"
#include "proto/kernel.pb.h"
#include "task/task.h"

namespace landrace {

// Its tensors, what it computes and its bounds. The formulas, or the reference with its headers,
// are abridged to about `most` bytes.
std::string TaskInPrompt(const Task& task, const proto::Device& device, const PromptTexts& texts,
                         size_t most);

// The user's headers that a kernel includes, directly or not.
std::vector<proto::SourceFile> IncludedHeaders(const proto::Kernel& kernel, const Task& task);
std::string HeadersText(const std::vector<proto::SourceFile>& headers, size_t most);

}  // namespace landrace
