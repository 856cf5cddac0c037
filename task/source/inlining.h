// Puts the user's headers into the text of a kernel, so that no compiler opens a file of theirs.
#pragma once

#include <string>
#include <string_view>

#include "proto/kernel.pb.h"
#include "task/task.h"

namespace landrace::front {

struct InlinedSource {
  // Its only #line directives are its own. An #include is left only for the toolkit
  // and the standard library; one that cannot be served is an #error, as its branch may be dead.
  std::string text;
  bool has_host_headers = false;
};

// Throws a Mistake if the text would be too large.
InlinedSource InlineHeaders(const proto::Kernel& kernel, const std::string& file_name,
                            const Task& task);

}  // namespace landrace::front
