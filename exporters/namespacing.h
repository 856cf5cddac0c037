// Lets the device code of several exports share one program.
#pragma once

#include <string>
#include <string_view>

namespace landrace {

// Moves all that `source` defines into the namespace `name`, with C++ linkage. Its #include lines
// stay outside and in order, and its #line directives go.
//
// Renaming the kernels would not be enough: the linker would still merge two templates of one name,
// silently, and run one file's kernel for the other.
std::string InNamespace(std::string_view source, const std::string& name);

}  // namespace landrace
