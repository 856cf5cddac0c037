// Quotes the expressions that YAML would otherwise split or take for its own syntax.
#pragma once

#include <string>
#include <string_view>

namespace landrace::front {

// Handles `{x: f32[rows, cols]}`, `[cdiv(n, 128), m]`, `{kernel: rms<A, B>}`, `- !FAST` and
// `a ? b : c`, and evens out the indentation of `compute`. Line numbers stay as they were.
// `first_line` numbers them for messages.
std::string QuoteExpressions(std::string_view yaml, int first_line);

}  // namespace landrace::front
