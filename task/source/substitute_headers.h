// Headers that NVRTC gets from memory, in place of the C and C++ libraries that it lacks.
#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "proto/kernel.pb.h"

namespace landrace {

// To be read before the translation unit.
inline constexpr const char* kPreludeHeader = "standard_names.cuh";

// Texts by name. They declare only what `unit` uses, as each of libcu++'s headers takes a second.
std::map<std::string, std::string> SubstituteHeaders(std::string_view unit);

// All but those that depend on where and which NVRTC is.
std::vector<std::string> NvrtcOptionsFor(const proto::LaunchPlan& plan, int compute_capability);

}  // namespace landrace
