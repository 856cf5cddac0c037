// Hashes that are stored, and so must be the same in every build.
#pragma once

#include <cstdint>
#include <string_view>

#include "proto/kernel.pb.h"

namespace landrace {

uint64_t ContentHash(std::string_view bytes);

// Of the source and the params.
uint64_t SourceHash(const proto::Kernel& kernel);

}  // namespace landrace
