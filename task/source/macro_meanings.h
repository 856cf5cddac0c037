// What a word may stand for in a declaration, under any of the definitions that a source gives it.
#pragma once

#include <map>
#include <string_view>

#include "task/source/lexed_source.h"

namespace landrace::front {

class MacroMeanings {
 public:
  explicit MacroMeanings(const LexedSource& source) : source_(source) {}

  // An execution or memory space of the device's.
  bool MarksDevice(std::string_view word, int depth = 0);
  // Whole statements, so that no semicolon need follow it.
  bool EndsItself(std::string_view word, int depth = 0);
  // Parentheses after it are not a function's parameters.
  bool TakesAttribute(std::string_view word) const;
  bool MakesConstant(std::string_view word) const;

 private:
  const LexedSource& source_;
  std::map<std::string_view, bool> marks_device_;
  std::map<std::string_view, bool> ends_itself_;
};

}  // namespace landrace::front
