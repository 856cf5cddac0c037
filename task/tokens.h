// The tokens of sizes and of `compute`. Everything here throws a Mistake.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "task/types.h"

namespace landrace::front {

struct Token {
  enum class Kind { kName, kNumber, kString, kSymbol, kLineEnd, kEnd };

  Kind kind = Kind::kEnd;
  std::string text;  // A string's is without its quotes.
  Scalar number;
  int line = 0;

  // Whether it is this name or symbol.
  bool Is(std::string_view word) const { return kind != Kind::kString && text == word; }
};

// As in Python, a line does not end inside brackets or after a backslash, and # starts a comment.
class Tokens {
 public:
  Tokens(std::string_view text, int first_line);

  const Token& Peek(size_t ahead = 0) const;
  const Token& Next();
  bool Take(std::string_view word);
  void Expect(std::string_view word);
  void ExpectEnd() const;
  [[noreturn]] void Unexpected(std::string_view wanted) const;

  // Held by each level of a recursive parser, so that no input can exhaust the stack.
  class Level {
   public:
    explicit Level(Tokens& tokens);
    Level(const Level&) = delete;
    ~Level() { --tokens_.depth_; }

   private:
    Tokens& tokens_;
  };

 private:
  std::vector<Token> tokens_;
  size_t at_ = 0;
  int depth_ = 0;
};

}  // namespace landrace::front
