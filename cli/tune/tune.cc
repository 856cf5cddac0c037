#include "cli/commands.h"

namespace landrace {

Exit TuneCommand(const Invocation&) {
  return absl::InvalidArgumentError("tune is not available in this version");
}

}  // namespace landrace
