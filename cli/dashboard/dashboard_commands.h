// `report` and `dashboard`, and the flags by which other commands offer the live page.
#pragma once

#include "cli/commands.h"

namespace landrace {

void DeclareDashboardCommands(Grammar program, Invocation& in);

// --dashboard, --no-dashboard and --dashboard-listen.
void AddDashboardFlags(Grammar app, ServiceFlags& flags, bool on_by_default);

}  // namespace landrace
