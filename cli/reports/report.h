// The report on a run, for people.
#pragma once

#include "archive/store.h"
#include "cli/flags/invocation.h"

namespace landrace {

// To standard output, as text or JSON. In text, `elites` adds a table of the grid.
absl::Status PrintReport(const Store& store, const ReportFlags& flags, bool elites);

}  // namespace landrace
