// The compiler flags that a task may give its user's kernels. Mistakes are thrown.
#pragma once

#include <string>
#include <vector>

#include "proto/device.pb.h"
#include "task/yaml_tree.h"

namespace landrace::front {

// One flag an entry, however the file spaces them: "-D N=2 -O3" gives "-DN=2" and "-O3".
std::vector<std::string> ReadCompilerOptions(const Yaml& section);
void CheckCompilerOption(const std::string& option);

// The flags for this target's compiler, in NVRTC's and nvcc's common spelling or in OpenCL's.
std::vector<std::string> CompilerFlags(const std::vector<std::string>& options,
                                       proto::Target target);
// The -D and -U flags as directives, so that a translation unit stands on its own.
std::string MacroDirectives(const std::vector<std::string>& options);

}  // namespace landrace::front
