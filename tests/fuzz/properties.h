// What must hold of each parser on any bytes. Each Check function throws std::logic_error when it
// does not. libFuzzer calls them, and so do the seeded tests.
#pragma once

#include <stdexcept>
#include <string>
#include <string_view>

#include "task/status.h"

namespace landrace::fuzz {

// Each gives whether the parser accepted the input.
bool CheckCache(std::string_view bytes);
bool CheckExpression(std::string_view bytes);
bool CheckImport(std::string_view bytes);
bool CheckKernel(std::string_view bytes);
bool CheckNpy(std::string_view bytes);
bool CheckReply(std::string_view bytes);
bool CheckTask(std::string_view bytes);

void Require(bool holds, std::string_view property, std::string_view detail = "");
void RequireOk(const absl::Status& status, std::string_view property);
// Not empty, and UTF-8, so that it can travel in a proto.
void RequireReadable(std::string_view message);
// A readable "FILE:LINE: cause", with one of the lines of `text`.
void RequireLine(const absl::Status& status, std::string_view file, std::string_view text);

// With a byte-order mark, and CRLF for each line end.
std::string AsOnWindows(std::string_view text);
// With blanks at the end of each line that has something else.
std::string WithTrailingBlanks(std::string_view text);

}  // namespace landrace::fuzz
