#include "cli/access/remote.h"
#include "cli/commands.h"
#include "cli/reports/call_report.h"
#include "cli/reports/report.h"

namespace landrace {

Exit ShowCommand(const Invocation& invocation) {
  const ReportFlags& flags = invocation.report;
  LR_ASSIGN_OR_RETURN(const ReadableRun run, OpenRunToRead(invocation));
  LR_RETURN_IF_ERROR(flags.calls || flags.call || flags.prompts
                         ? PrintLlmReport(*run.store, flags)
                         : PrintReport(*run.store, flags, /*elites=*/true));
  return kExitDone;
}

}  // namespace landrace
