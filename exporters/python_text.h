// Values as Python literals, which no text can break out of.
#pragma once

#include <string>
#include <string_view>

#include "task/types.h"

namespace landrace {

// On one line.
std::string PythonString(std::string_view text);
// On several, and raw where it can be. Its value ends with a line end, whether `text` does or not.
std::string PythonBlock(std::string_view text);
std::string PythonNumber(const Scalar& value);
std::string PythonDType(DType dtype);  // "torch.float32"

}  // namespace landrace
