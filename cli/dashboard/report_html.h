// Chooses what a report holds of a run.
#pragma once

#include <cstdint>
#include <string>

#include "archive/store.h"
#include "cli/flags/grammar.h"

namespace landrace {

struct ReportRequest {
  std::string folder;  // As the user named the run.
  std::string status;  // The document of that name.
  Flag knowledge;
  bool every_candidate = false;
};

struct HtmlReport {
  std::string html;
  int64_t candidates = 0;
  int64_t with_source = 0;
};

absl::StatusOr<HtmlReport> ReportHtml(const Store& store, const ReportRequest& request);

}  // namespace landrace
