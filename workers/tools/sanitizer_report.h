// Reads what compute-sanitizer wrote.
#pragma once

#include <string>

namespace landrace {

// With no finding or failure, and not clean, the report was cut short.
struct SanitizerReport {
  std::string finding;  // The first fault of a kernel, on one line. Warnings are not faults.
  std::string warning;  // The first read that races with a write of its own warp.
  std::string failure;  // The first trouble of the tool itself.
  bool clean = false;   // It came to its summary with no finding or failure.
};

SanitizerReport ReadSanitizerReport(const std::string& text);

}  // namespace landrace
