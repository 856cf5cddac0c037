// The `kb` commands that look after a knowledge base.
#pragma once

#include <filesystem>

#include "cli/flags/invocation.h"

namespace landrace {

// That of --knowledge, or the default one. Unless it is `to_write`, it must be a knowledge base or
// empty. It has taken in what killed runs left for it, if that can be done now. The default one
// gets the starter pack if it is new, unless it is `to_write`.
absl::StatusOr<std::filesystem::path> CaughtUpFolder(const SearchFlags& flags,
                                                     bool to_write = false);

Exit KbEditsCommand(const Invocation& invocation);
Exit KbRevertCommand(const Invocation& invocation);
Exit KbRepairCommand(const Invocation& invocation);

}  // namespace landrace
