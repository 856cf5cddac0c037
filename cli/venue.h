// What `run` and `resume` share: the server and the workers around a campaign.
#pragma once

#include <memory>

#include "archive/store.h"
#include "cli/commands.h"
#include "cli/flag_values.h"
#include "coordinator/dispatcher.h"
#include "coordinator/server.h"

namespace landrace {

using ReportPrinter = absl::Status (*)(const Store&, const ReportFlags&);

class Venue {
 public:
  // Finds the local device, if there are to be local workers, and starts to listen. It writes
  // nothing, so a missing device or a port in use leaves no run behind.
  static absl::StatusOr<std::unique_ptr<Venue>> Open(const Staffing& staffing,
                                                     proto::Device required,
                                                     const proto::Settings& settings);
  Venue(Staffing staffing, const proto::Device& required);

  // Runs the campaign to its end, or until an interruption, and then reports. `print`, if given,
  // replaces the usual report.
  Exit Hold(Store& store, const ReportFlags& flags, ReportPrinter print = nullptr);
  // The same, without the report. An interruption gives Cancelled.
  absl::Status Search(Store& store);

 private:
  Staffing staffing_;
  proto::Target target_;
  Dispatcher dispatcher_;
  std::unique_ptr<Server> server_;
};

// Prints the report of a run that has ended, and gives its exit status.
Exit ReportOutcome(const Store& store, const ReportFlags& flags, ReportPrinter print = nullptr);

// Gives the knowledge base whatever it lacks of a run that has nothing more to do.
void HandOverLessons(const Store& store);

}  // namespace landrace
