// The flags of the `kb` commands.
#pragma once

#include "cli/grammar.h"

namespace landrace {

struct KbFlags {
  std::vector<std::string> text;
  std::vector<std::string> edits;
  std::string file;
  Flag device, bottleneck, dtype, top, embedder, embedder_url, run;
  bool pitfalls = false;
  bool restore = false;
};

}  // namespace landrace
