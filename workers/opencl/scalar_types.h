// The scalar types of OpenCL C.
#pragma once

#include <map>
#include <string>

namespace landrace {

// By name.
inline const std::map<std::string, int>& OpenClScalarBytes() {
  static const auto* const sizes = new std::map<std::string, int>{
      {"char", 1}, {"uchar", 1}, {"short", 2}, {"ushort", 2}, {"half", 2},  {"int", 4},
      {"uint", 4}, {"long", 8},  {"ulong", 8}, {"float", 4},  {"double", 8}};
  return *sizes;
}

}  // namespace landrace
