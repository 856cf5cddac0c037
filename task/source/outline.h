// Splits CUDA C++ into its declarations, and tells those for the host from those for the device.
// It goes by their shape alone, so it needs none of the headers that they use.
#pragma once

#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "task/source/lexed_source.h"

namespace landrace::front {

struct Outlined {
  enum class Kind {
    kHostFunction,
    kHostOnly,   // A variable, an explicit instantiation or the like.
    kDevice,     // A function or variable that is marked for the device.
    kNeutral,    // A type, a constant or a constexpr function.
    kAssertion,  // A static_assert.
    kUsing,      // A `using namespace`.
    kNamespace,  // Or an extern "C" block.
    kExpansion,  // A macro that stands for whole declarations, which are its members.
  };

  Kind kind = Kind::kNeutral;
  std::span<const Lexeme> tokens;
  std::vector<std::string_view> names;  // Empty if they cannot be told, as for an operator.
  // The `constexpr` of a function without an execution space.
  std::optional<size_t> bare_constexpr;
  std::vector<Outlined> members;

  bool for_host() const { return kind == Kind::kHostFunction || kind == Kind::kHostOnly; }
};

// Null if the brackets do not match, which is for the compiler to report, or if it takes too long.
std::optional<std::vector<Outlined>> Outline(const LexedSource& source);

}  // namespace landrace::front
