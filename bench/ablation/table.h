// An ablation's summary, for people to read.
#pragma once

#include <string>

#include "bench/ablation/summary.h"

namespace landrace {

// A Markdown table of what SummariseTasks gives, and a line for each aim.
std::string SummaryTable(const AblationJson& summary);

}  // namespace landrace
