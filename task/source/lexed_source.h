// The tokens, directives and macros of C++ that has not been preprocessed. Which branch of an #if
// holds is known only to the compiler, so all of them are here.
#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "task/source_text.h"

namespace landrace::front {

struct Lexeme {
  std::string_view text;
  size_t at = 0;
  // In a later branch that repeats an earlier one's unmatched brackets.
  bool repeats = false;
  bool conditional = false;  // Under an #if, other than a header's guard.

  size_t end() const { return at + text.size(); }
  bool is_name() const;
};

using Lexemes = std::vector<Lexeme>;

struct DirectiveLine {
  std::string_view word;  // "include"
  Lexemes rest;
  size_t begin = 0;
  size_t end = 0;  // At the line break.
};

struct MacroDefinition {
  bool takes_arguments = false;
  Lexemes body;
};

// Positions are those of the text. Comments, literals and the code under `#if 0` give no tokens.
class LexedSource {
 public:
  explicit LexedSource(std::string_view text);
  LexedSource(const LexedSource&) = delete;

  const Lexemes& tokens() const { return tokens_; }  // Those outside directives.
  const std::vector<DirectiveLine>& directives() const { return directives_; }
  // Every definition of the name; empty if it is no macro of this text.
  const std::vector<MacroDefinition>& DefinitionsOf(std::string_view name) const;

 private:
  struct Conditional {
    size_t first_token = 0;  // Of the current branch.
    bool dead = false;
    bool guard = false;
    bool in_condition = false;  // One around it is not a guard.
    bool unbalanced = false;    // An earlier branch was.
  };

  bool InCondition() const;
  void ReadDirective(DirectiveLine line);
  void CloseBranch();

  std::string code_;
  Lexemes tokens_;
  std::vector<DirectiveLine> directives_;
  std::map<std::string_view, std::vector<MacroDefinition>> macros_;
  std::vector<Conditional> open_;
};

}  // namespace landrace::front
