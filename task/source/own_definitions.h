// What a file's code says of the names that are also its params and its task's dims.
#pragma once

#include <map>
#include <set>
#include <string>
#include <string_view>

namespace landrace::front {

struct OwnDefinitions {
  // Without a plain #define of a param, and with a constant of a param's name set from the constant
  // that ParamConstant names. So the header's values hold where a code base has fixed ones.
  std::string text;
  std::set<std::string> redirected;  // The params that have such a constant.
  // All that is declared outside functions and classes, with its namespaces: "" or "a::b::".
  std::map<std::string, std::set<std::string>> outermost;
  std::set<std::string> unconditional;  // Those of them that no #if can leave out.
};

OwnDefinitions YieldToParams(std::string_view text, const std::set<std::string>& params);

inline std::string ParamConstant(const std::string& param) { return "landrace_param_" + param; }

}  // namespace landrace::front
