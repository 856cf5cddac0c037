// `landrace report` and `landrace dashboard`.
#pragma once

#include "cli/flags/invocation.h"

namespace landrace {

void DeclareDashboardCommands(Grammar program, Invocation& in);

}  // namespace landrace
