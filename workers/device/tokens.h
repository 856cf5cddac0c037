// Splits OpenCL C and PTX into tokens, and finds the part of a program that its kernels use.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

namespace landrace {

using Tokens = std::vector<std::string>;

// Comments become spaces, and lines that end in a backslash are joined.
std::string WithoutComments(std::string_view text);

// The text has no comments. With `dotted`, as in PTX, "ld.global.L1::evict_last.f32", ".entry" and
// "%tid.x" are one token each.
Tokens Tokenize(std::string_view text, bool dotted);

bool IsIdentifier(const std::string& token);

// A top-level declaration or definition.
struct Declaration {
  Tokens tokens;
  Tokens names;  // What it declares.
};

// Splits after each top-level semicolon and each function's body. Names are left to the caller.
std::vector<Declaration> SplitDeclarations(const Tokens& tokens);

// The declarations of `roots` and of all that they mention, in order of first mention.
Tokens Reachable(const std::vector<Declaration>& declarations, const Tokens& roots);

// A hash that is the same in every process, and under any renaming of the tokens that `is_name`
// picks by position.
uint64_t HashUpToNames(const Tokens& tokens, const std::function<bool(size_t)>& is_name);
uint64_t HashText(std::string_view text, uint64_t start = 0xcbf29ce484222325);

}  // namespace landrace
