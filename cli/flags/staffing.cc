#include "cli/flags/staffing.h"

#include "cli/flags/flag_values.h"
#include "coordinator/server.h"

namespace landrace {

absl::StatusOr<Staffing> ReadStaffing(const SearchFlags& flags) {
  Staffing staffing;
  if (flags.listen) {
    LR_RETURN_IF_ERROR(ParseHostAndPort(*flags.listen).status());
    staffing.listen = *flags.listen;
  }
  if (flags.local_workers) {
    LR_ASSIGN_OR_RETURN(const int64_t count,
                        ReadInteger("--local-workers", *flags.local_workers, 0, 64));
    staffing.local_workers = static_cast<int>(count);
  }
  return staffing;
}

absl::StatusOr<Staffing> ReadStaffing(const Invocation& invocation) {
  LR_ASSIGN_OR_RETURN(Staffing staffing, ReadStaffing(invocation.search));
  staffing.service = invocation.service;
  staffing.folder = invocation.out.value_or(invocation.folder);
  return staffing;
}

}  // namespace landrace
