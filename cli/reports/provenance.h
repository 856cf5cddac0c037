// What a run records of how it was made.
#pragma once

#include <string>

#include "archive/store.h"

namespace landrace {

// An object with "run_id", "origin", "settings" and "skipped".
std::string ProvenanceJson(const Store& store);

}  // namespace landrace
