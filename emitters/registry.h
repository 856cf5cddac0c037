// The emitters, by name.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "emitters/emitter.h"

namespace landrace {

std::vector<std::string> EmitterNames();

// InvalidArgument for a name that is unknown or repeated.
absl::Status CheckEmitterNames(const std::vector<std::string>& names);

absl::StatusOr<std::unique_ptr<Emitter>> MakeEmitter(const std::string& name,
                                                     const SearchView& view);

}  // namespace landrace
