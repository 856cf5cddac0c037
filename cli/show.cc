#include "archive/store.h"
#include "cli/commands.h"
#include "cli/report.h"

namespace landrace {

Exit ShowCommand(const Invocation& invocation) {
  LR_ASSIGN_OR_RETURN(const auto store, Store::OpenToRead(invocation.folder));
  LR_RETURN_IF_ERROR(PrintReport(*store, invocation.report, /*elites=*/true));
  return kExitDone;
}

}  // namespace landrace
