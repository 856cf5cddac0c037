// The last step in making a translation unit: it can then name no file of the worker's.
#pragma once

#include <string>
#include <string_view>

namespace landrace::front {

// Turns all that a compiler could take for a directive that reads a file into an #error, but for a
// plain `#include <name>` of the CUDA toolkit. __has_include then finds nothing.
//
// It does not tell code from comments or literals, so no quirk of a compiler's lexer gets past it.
std::string WithoutFileAccess(std::string_view text, bool opencl);

}  // namespace landrace::front
