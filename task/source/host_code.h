// Keeps a CUDA file's host code from NVRTC, which compiles none.
#pragma once

#include <set>
#include <string>
#include <string_view>

namespace landrace::front {

// A file with host code keeps only the declarations that the words in `roots` lead to, by name.
// Another keeps all. Line numbers stay, and constexpr functions are marked for the device.
// `has_host_headers` says that the file included a header that only host code can use.
std::string WithoutHostCode(std::string_view text, const std::set<std::string>& roots,
                            bool has_host_headers);

// Ends such a text, and is followed by the names of the host's functions and variables.
inline constexpr std::string_view kHostNamesComment = "// Left out as host code:";

}  // namespace landrace::front
