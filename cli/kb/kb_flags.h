// The flags of the `kb` commands.
#pragma once

#include "cli/grammar.h"

namespace landrace {

struct KbFlags {
  std::vector<std::string> text;
  std::string file;
  Flag device, bottleneck, dtype, top, embedder, embedder_url;
  bool pitfalls = false;
};

}  // namespace landrace
