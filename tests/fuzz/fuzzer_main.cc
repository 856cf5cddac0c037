// libFuzzer's entry. The build names the check, and an exception from it ends the program.

#include <cstddef>
#include <cstdint>

#include "tests/fuzz/properties.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  landrace::fuzz::LANDRACE_CHECK({reinterpret_cast<const char*>(data), size});
  return 0;
}
