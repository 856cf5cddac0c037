// Reads a kernel that an LLM or an agent wrote as one of the field's techniques, so that attempts
// which are worded differently add up. Pure.
#pragma once

#include <string>
#include <string_view>

#include "proto/knowledge.pb.h"

namespace landrace {

// Fills in the attempt's technique and idea, and a few lines of each file as its example.
// `before` is the kernel file that it is measured against; `afresh` says that it is no edit of
// that.
void DescribeIdea(std::string_view idea, std::string_view before, std::string_view after,
                  bool afresh, proto::Attempt& attempt);

}  // namespace landrace
