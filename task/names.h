// Names in a task file may have letters of any script. A Task, like a kernel, has ASCII ones only.
#pragma once

#include <string>
#include <string_view>

#include "task/task.h"

namespace landrace::front {

struct Utf8Character {
  char32_t code = 0;
  size_t length = 1;
};

// Of text that is not empty. A byte that starts no character gives U+FFFD.
Utf8Character FirstCharacter(std::string_view text);

// How many bytes at the start are letters, digits and _.
size_t NameLength(std::string_view text);

// "α" gives "u03b1", and an ASCII name stays as it is.
std::string AsciiName(std::string_view name);

// These throw a Mistake. `what` is "dim", "input"...
void CheckTaskName(const std::string& name, std::string_view what, int line);
void SpellNamesInAscii(Task& task);

}  // namespace landrace::front
