#include "cli/commands.h"
#include "cli/llm/call_report.h"
#include "cli/report.h"

namespace landrace {

Exit ShowCommand(const Invocation& invocation) {
  const ReportFlags& flags = invocation.report;
  LR_ASSIGN_OR_RETURN(const auto store, Store::OpenToRead(invocation.folder));
  LR_RETURN_IF_ERROR(flags.calls || flags.call || flags.prompts
                         ? PrintLlmReport(*store, flags)
                         : PrintReport(*store, flags, /*elites=*/true));
  return kExitDone;
}

}  // namespace landrace
