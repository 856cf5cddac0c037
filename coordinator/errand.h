// A search of one task for a caller that brings the candidates, as `landrace mcp` does.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "emitters/emitter.h"

namespace landrace {

// Only this task is searched, with only these emitters, no models and no limits. It is reopened if
// it has stopped, and ends with its finals once they are used up.
struct Errand {
  int task = 0;
  std::vector<std::pair<std::string, std::function<std::unique_ptr<Emitter>(const SearchView&)>>>
      emitters;
};

}  // namespace landrace
