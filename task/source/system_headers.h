// What is known of the headers and libraries that CUDA code includes from outside its own tree.
#pragma once

#include <map>
#include <span>
#include <string>
#include <string_view>

#include "task/source/lexed_source.h"

namespace landrace::front {

enum class SystemHeader {
  kUnknown,
  kToolkit,      // NVRTC reads it from the toolkit.
  kStandard,     // Of C or C++, with names for device code. NVRTC gets a substitute.
  kHost,         // For host code alone.
  kCudaLibrary,  // As kHost, but it brings in the runtime and the 16-bit floats.
  kTorch,        // As kCudaLibrary, with a few names for device code.
};

// Unknown for any name with a `..` or an odd character.
SystemHeader KindOfHeader(std::string_view name);

// The names of the C++ library that `text` uses and device code may, each with its header, such as
// "is_same_v" with "type_traits".
std::map<std::string, std::string> StandardNamesIn(std::string_view text);

// Whether the tokens have a name of `std` or of PyTorch that only host code can use.
bool NamesHostLibrary(std::span<const Lexeme> tokens);

// Stands in for PyTorch's headers.
std::string_view TorchNames();

}  // namespace landrace::front
