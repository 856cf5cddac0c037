// C's preprocessor, for reading features from OpenCL source, as drivers expose none.
#pragma once

#include <string_view>

#include "workers/device/tokens.h"

namespace landrace {

// Expands macros and resolves conditions. It expects source that compiles, reports no mistakes,
// and follows no #include.
Tokens Preprocess(std::string_view source);

}  // namespace landrace
